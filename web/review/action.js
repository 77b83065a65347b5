// A button that takes one step.

import { tab } from "../shared/channel.js";
import { keeping } from "../shared/component.js";
import { clickedOnce, el } from "../shared/dom.js";

class Action {
  constructor() {
    this.button = el("button", { type: "button", onclick: () => this.take() });
    this.node = clickedOnce(el("div", { className: "bar action" }, this.button));
  }

  /** A count is read from its box at the click, since the server may not have seen what was just typed. */
  take() {
    const { view, action, details, box } = this.data;
    const input = [...document.querySelectorAll("input")].find(({ ariaLabel }) => box && ariaLabel === box);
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

export default keeping(() => new Action());
