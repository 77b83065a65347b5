// A button that takes one step.

class Action {
  constructor() {
    this.button = el("button", { type: "button", onclick: () => tab.step(this.data.view, this.data.action, this.data.details) });
    this.node = el("div", { className: "bar action" }, this.button);
  }

  update(data) {
    this.data = data;
    Object.assign(this.button, { textContent: data.label, title: data.help, className: data.primary ? "primary" : "" });
    this.sync();
  }

  sync() {
    this.button.disabled = tab.unsaved.some(({ action }) => action === this.data.action);
  }
}

export default (component) => keeping(Action, component);
