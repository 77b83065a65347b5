// The front door's picture.

export default (component) => keeping(class extends Heaps {
  constructor({ heaps }) {
    super(heaps, true);
  }

  update() {}
}, component);
