// One question at a time, by keyboard. The server sends a few ahead, so that the next is on screen at once.

import { tab } from "../shared/channel.js";
import { keeping } from "../shared/component.js";
import { clamp, clickedOnce, el, pressed } from "../shared/dom.js";
import { listenToKeys } from "../shared/keys.js";
import { enlarging, picture, plainTile, tickableTile } from "./tiles.js";

const MATCHES = 6;
const HOW_TO_ANSWER = "Type a name or an option's number, then Enter";
const KEYS_WERE_LOST = "Some keys were lost. Press Esc, and type the name again";
const loosely = (text) => text.trim().replace(/\s+/g, " ").normalize().toLowerCase();

class Questions {
  constructor(data) {
    this.data = data;
    this.question = null;
    this.steps = new Map();
    this.typedBefore = [];
    this.input = el("input", { placeholder: HOW_TO_ANSWER, "aria-label": "Name", autocomplete: "off" });
    this.input.oninput = () => this.suggest();
    this.progress = el("div", { className: "progress" });
    this.subject = el("div", { className: "subject" });
    this.options = el("div", { className: "options" });
    this.matches = el("div", { className: "matches" });
    const key = (name) => el("kbd", {}, name);
    const action = (text, keys, onclick) => el("button", { type: "button", onclick }, text, " ", key(keys));
    this.actions = el(
      "div",
      { className: "bar" },
      data.maySkip ? action("Skip", ".", () => this.settle("skip")) : null,
      action("Not sure", "?", () => this.settle("unsure")),
      action("Exclude", "Del", () => this.settle("exclude")),
      action("Enlarge", "+", () => this.enlarge()),
    );
    this.side = clickedOnce(
      el("div", {}, el("div", { className: "naming" }, this.input, this.matches), this.actions, this.options),
    );
    this.node = el(
      "div",
      { className: "questions" },
      el("div", { className: "question" }, this.subject, this.side),
      this.progress,
    );
    this.stopListening = listenToKeys(
      (event) => this.press(event),
      (isBroken) => {
        this.input.placeholder = isBroken ? KEYS_WERE_LOST : HOW_TO_ANSWER;
        this.input.value = "";
        this.suggest();
      },
    );
  }

  update(data) {
    this.data = data;
    this.progress.replaceChildren(
      el("progress", { value: data.share, "aria-label": "Progress" }),
      el("span", {}, data.progress),
    );
    this.sync();
  }

  /** An undone question comes back. Otherwise the next is the first that no unsaved step has dealt with. */
  sync() {
    const last = tab.unsaved.at(-1);
    if (last?.step && last !== this.replayed) {
      this.replayed = last;
      this.typedBefore = [];
      this.question = null;
      if (last.action === "undo" && this.steps.has(last.step)) this.show(this.steps.get(last.step));
    }
    if (this.question) return;
    const busy = new Set(tab.unsaved.flatMap(({ rows = [], later = [] }) => [...rows, ...later]));
    this.show(
      (!last?.step && this.data.questions.find(({ tiles }) => !tiles.some(({ row }) => busy.has(row)))) || null,
    );
  }

  show(question) {
    this.question = question;
    this.exceptions = new Set();
    this.cursor = 0;
    this.input.value = "";
    this.input.blur();
    this.suggest();
    this.side.hidden = !question;
    if (!question) {
      const words = tab.unsaved.length ? "Waiting for the next question…" : this.data.finished;
      return this.subject.replaceChildren(el("p", { className: "finished" }, words));
    }
    this.drawSubject();
    this.options.replaceChildren(...question.options.map((option, at) => this.optionRow(option, at)));
  }

  drawSubject() {
    const { question, data } = this;
    const tiles = question.tiles.map((tile, at) => {
      if (question.tiles.length === 1) {
        const large = { ...tile, url: question.large || tile.url };
        return el("div", { className: "large", title: tile.name, ...enlarging(data.run, tile) }, picture(large));
      }
      const node = tickableTile(data.run, tile, this.exceptions.has(at), () => this.tick(at));
      node.tabIndex = -1;
      node.classList.toggle("cursor", at === this.cursor);
      return node;
    });
    const hint = "Click any that do not belong, or use ← → and Space. Those are asked about next.";
    this.subject.replaceChildren(
      el("h3", {}, question.title),
      el("div", { className: tiles.length > 1 ? "tiles sheet" : "" }, ...tiles),
      el("p", {}, tiles.length > 1 ? hint : question.tiles[0].name),
    );
  }

  optionRow(option, at) {
    const keys = at === 0 && this.question.accepts ? "Enter" : `${at + 1} ⏎`;
    const choose = el(
      "button",
      { type: "button", onclick: () => this.answer(option.name) },
      el("kbd", {}, keys),
      el("b", {}, option.name),
      option.remark ? el("small", {}, option.remark) : null,
    );
    const examples = option.examples.map((tile) => plainTile(this.data.run, tile));
    return el("div", { className: examples.length ? "option" : "option bare" }, choose, ...examples);
  }

  /** Enter takes the first line: the very name, the option with that number, a completion, or else a new name. */
  suggest(marked = 0) {
    const typed = this.input.value.trim();
    const names = typed ? [...new Set([...this.data.names, ...this.typedBefore])] : [];
    const lines = (test) => names.filter((name) => test(loosely(name), loosely(typed))).map((name) => ({ name }));
    const same = lines((name, text) => name === text);
    const option = /^[1-9]$/.test(typed) && this.question?.options[Number(typed) - 1];
    /** @type {{ name: string, isNew?: boolean }[]} */
    this.lines = [
      ...same,
      ...(option ? [{ name: option.name }] : []),
      ...lines((name, text) => name !== text && name.startsWith(text)).slice(0, MATCHES / 2),
      ...(typed && !same.length ? [{ name: typed, isNew: true }] : []),
      ...lines((name, text) => name.indexOf(text) > 0),
    ].slice(0, MATCHES);
    this.marked = clamp(marked, 0, Math.max(0, this.lines.length - 1));
    this.matches.replaceChildren(
      ...this.lines.map(({ name, isNew }, at) => {
        const remark = isNew ? el("small", {}, "a new category") : null;
        const node = el("button", { type: "button", tabIndex: -1, onclick: () => this.answer(name) }, name, remark);
        pressed(node, at === this.marked);
        return node;
      }),
    );
  }

  press(event) {
    const [target] = event.composedPath();
    const elsewhere = target !== this.input && target.closest?.("input:not([type=radio]), textarea, select");
    if (elsewhere || event.isComposing || !this.node.offsetParent) return;
    // A dialog may have taken the focus from a name that is half typed.
    if (this.input.value && !target.closest?.("button, a") && event.key !== "Tab") this.input.focus();
    const isTyping = this.input.matches(":focus");
    const run = isTyping ? this.whileTyping(event) : this.shortcut(event, target);
    if (!run) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat || event.key.startsWith("Arrow")) run();
  }

  whileTyping({ key }) {
    return {
      Enter: () => (this.lines.length ? this.answer(this.lines[this.marked].name) : this.input.blur()),
      Escape: () => {
        this.input.value = "";
        this.input.blur();
        this.suggest();
      },
      ArrowDown: () => this.suggest(this.marked + 1),
      ArrowUp: () => this.suggest(this.marked - 1),
    }[key];
  }

  shortcut(event, target) {
    const { key } = event;
    if (event.ctrlKey || event.metaKey) return null;
    // A control that was reached with Tab keeps its own keys.
    if (!this.question || (this.tabbed && ["Enter", " "].includes(key) && target !== document.body)) return null;
    this.tabbed = key === "Tab" || (this.tabbed && key === "Shift");
    const { options, accepts, tiles } = this.question;
    const move = (by) => () => {
      this.cursor = clamp(this.cursor + by, 0, tiles.length - 1);
      this.drawSubject();
    };
    if (/^[\p{L}\p{N}]$/u.test(key)) this.input.focus(); // It then lands in the field.
    return {
      Enter: () => (accepts ? this.answer(options[0].name) : this.input.focus()),
      " ": () => tiles.length > 1 && this.tick(this.cursor),
      ArrowLeft: move(-1),
      ArrowRight: move(1),
      ArrowUp: move(-4),
      ArrowDown: move(4),
      "/": () => this.input.focus(),
      ".": () => this.data.maySkip && this.settle("skip"),
      "?": () => this.settle("unsure"),
      Delete: () => this.settle("exclude"),
      "+": () => this.enlarge(),
    }[key];
  }

  tick(at) {
    if (!this.exceptions.delete(at)) this.exceptions.add(at);
    this.cursor = at;
    this.drawSubject();
  }

  enlarge() {
    /** @type {HTMLElement} */ (this.subject.querySelectorAll("[data-image]")[this.cursor])?.click();
  }

  answer(name) {
    this.typedBefore = [...this.typedBefore.slice(-2), name];
    this.settle("answer", { name });
  }

  /** Deal with the images that are not exceptions. */
  settle(action, details = {}) {
    const { question } = this;
    const shown = question.tiles.map(({ row }) => row);
    const [later, rows] = [true, false].map((wanted) => shown.filter((_, at) => this.exceptions.has(at) === wanted));
    this.question = null;
    this.steps.set(tab.step(question.view, rows.length ? action : "skip", { rows, later, ...details }), question);
  }

  close() {
    this.stopListening();
  }
}

export default keeping((data) => new Questions(data));
