// The lab as a page of the app, where a training can be saved as a run.

export default (component) => keeping(class extends OwnPage {
  build({ photos, maySave }) {
    return new Lab(photos, this.address, { save: maySave ? (lab) => tab.ask({ lab }) : null });
  }
}, component);
