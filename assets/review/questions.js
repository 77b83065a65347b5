// One question at a time, by keyboard. The server sends a few ahead, so that the next is on screen at once.

const MATCHES = 6;
const loosely = (text) => text.trim().replace(/\s+/g, " ").normalize().toLowerCase();

class Questions {
  constructor(data) {
    Object.assign(this, { data, question: null, steps: new Map(), typedBefore: [] });
    this.input = el("input", { placeholder: "Type a name or an option's number, then Enter", "aria-label": "Name", autocomplete: "off" });
    this.input.oninput = () => this.suggest();
    for (const part of ["progress", "subject", "options", "matches"]) this[part] = el("div", { className: part });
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
    this.side = el("div", {}, el("div", { className: "naming" }, this.input, this.matches), this.actions, this.options);
    this.node = el(
      "div",
      { className: "questions" },
      el("div", { className: "question" }, this.subject, this.side),
      this.progress,
    );
    this.listen = (event) => this.press(event);
    document.addEventListener("keydown", this.listen, true);
  }

  update(data) {
    this.data = data;
    this.progress.replaceChildren(el("progress", { value: data.share }), el("span", {}, data.progress));
    this.sync();
  }

  /** An undone question comes back. Otherwise the next is the first that no unsaved step has dealt with. */
  sync() {
    const last = tab.unsaved.at(-1);
    if (last?.step && last !== this.replayed) {
      Object.assign(this, { replayed: last, typedBefore: [] });
      this.question = null;
      if (last.action === "undo" && this.steps.has(last.step)) this.show(this.steps.get(last.step));
    }
    if (this.question) return;
    const busy = new Set(tab.unsaved.flatMap(({ rows = [], later = [] }) => [...rows, ...later]));
    this.show((!last?.step && this.data.questions.find(({ tiles }) => !tiles.some(({ row }) => busy.has(row)))) || null);
  }

  show(question) {
    Object.assign(this, { question, exceptions: new Set(), cursor: 0 });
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
    const option = /^[1-9]$/.test(typed) && this.question?.options[typed - 1];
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
    const elsewhere = target !== this.input && target.closest?.("input:not([type=radio]), textarea, select, dialog");
    if (elsewhere || event.isComposing || !this.node.offsetParent) return;
    const run = target === this.input ? this.whileTyping(event) : this.shortcut(event, target);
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
    this.subject.querySelectorAll("[data-image]")[this.cursor]?.click();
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
    document.removeEventListener("keydown", this.listen, true);
  }
}

export default (component) => keeping(Questions, component);
