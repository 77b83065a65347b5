// The lesson as a page of the app.

export default (component) => keeping(class extends OwnPage {
  build({ lesson }) {
    return new Lesson(lesson, this.address, true);
  }
}, component);
