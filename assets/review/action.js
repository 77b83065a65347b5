// A button that takes one step.

class Action {
  constructor() {
    this.button = el("button", { type: "button", onclick: () => this.take() });
    this.node = el("div", { className: "bar action" }, this.button);
  }

  /** A count is read from its box at the click, since the server may not have seen what was just typed. */
  take() {
    const { view, action, details, box } = this.data;
    const input = box && document.querySelector(`input[aria-label="${box}"]`);
    const count = input?.valueAsNumber;
    const isAllowed = Number.isInteger(count) && count >= Number(input.min) && count <= Number(input.max);
    tab.step(view, action, isAllowed ? { ...details, count } : details);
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
