// Undo, redo, and what the last step did. Both reach this tab's own steps; another's takes a button of its own.

import { tab } from "../shared/channel.js";
import { keeping } from "../shared/component.js";
import { clickedOnce, el } from "../shared/dom.js";
import { listenToKeys } from "../shared/keys.js";

class Steps {
  constructor() {
    const action = (text, keys, onclick) => el("button", { type: "button", onclick }, text, " ", el("kbd", {}, keys));
    this.undo = action("Undo", "Ctrl Z", () => this.post("undo", this.toUndo()));
    this.redo = action("Redo", "Ctrl ⇧ Z", () => this.post("redo", this.toRedo()));
    this.other = el(
      "button",
      { type: "button", onclick: () => this.post("undo", this.data.done.at(-1).id) },
      "Undo that step",
    );
    clickedOnce(this.other);
    this.message = el("span", { className: "message", role: "status" });
    this.node = el("div", { className: "bar steps" }, this.undo, this.redo, this.message, this.other);
    this.stopListening = listenToKeys((event) => {
      const target = /** @type {HTMLInputElement} */ (event.composedPath()[0]);
      const isTyping = target.matches?.("input:not([type=radio], [type=range]), textarea") && target.value;
      if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z" || isTyping) return;
      event.preventDefault();
      if (!event.repeat) (event.shiftKey ? this.redo : this.undo).click();
    });
  }

  update(data) {
    this.data = data;
    this.sync();
  }

  sync() {
    const { done, view } = this.data;
    const last = done.at(-1);
    const isOthers = Boolean(last) && last.by !== tab.reviewer;
    const lastStep = last
      ? `Last step${isOthers ? ", not from this tab" : ""}: ${last.text}.`
      : "Every step can be undone.";
    const reply = tab.reply.run === view.run && tab.reply.revision >= view.revision && tab.reply.message;
    this.message.textContent = this.waiting.length ? "Saving…" : reply || lastStep;
    this.message.title = this.message.textContent;
    this.undo.disabled = !this.toUndo();
    this.redo.disabled = !this.toRedo();
    this.other.hidden = !isOthers || !this.undo.disabled || this.waiting.length > 0;
    this.other.textContent = reply && !this.other.hidden ? `Undo an earlier step: ${last.text}` : "Undo that step";
  }

  get waiting() {
    return tab.unsaved.filter(
      ({ view, action }) => view.run === this.data.view.run && !["skip", "refine"].includes(action),
    );
  }

  /** This tab's steps and its undone ones, as they will be once all that it has sent is saved. */
  stacks() {
    const own = (steps) => steps.filter(({ by }) => by === tab.reviewer).map(({ id }) => id);
    let done = own(this.data.done);
    let undone = own(this.data.undone);
    for (const { id, action, step = id } of this.waiting) {
      [done, undone] = [done, undone].map((ids) => ids.filter((each) => each !== step));
      (action === "undo" ? undone : done).push(step);
      if (step === id) undone = [];
    }
    return [done, undone];
  }

  toUndo() {
    return this.stacks()[0].at(-1);
  }

  toRedo() {
    return this.stacks()[1].at(-1);
  }

  post(action, step) {
    if (step) tab.step(this.data.view, action, { step });
  }

  close() {
    this.stopListening();
  }
}

export default keeping(() => new Steps());
