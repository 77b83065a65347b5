// The categories as cards to name, merge and open, under the tree that makes them coarser or finer.

import { changeAddress } from "../shared/address.js";
import { tab } from "../shared/channel.js";
import { keeping } from "../shared/component.js";
import { button, clickedOnce, el, focusedNear, svg } from "../shared/dom.js";
import { isCovered, listenToKeys } from "../shared/keys.js";
import { plainTile } from "./tiles.js";

const TREE = { width: 1000, height: 90 };

class Cards {
  constructor(data) {
    this.slider = el("input", { type: "range", "aria-label": "Coarser or finer" });
    this.slider.oninput = () => this.drawCut();
    this.slider.onchange = () => tab.step(this.data.view, "cut", { count: Number(this.slider.value) });
    this.cut = el("output");
    this.tree = svg("svg", {
      viewBox: `0 0 ${TREE.width} ${TREE.height}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": "The tree of categories",
    });
    this.grid = clickedOnce(el("div", { className: "cards" }));
    this.inputs = new Map();
    const bar = el("div", { className: "bar" }, "Coarser", this.slider, "Finer", this.cut);
    this.node = el("div", {}, data.tree ? el("div", { className: "tree" }, bar, this.tree) : null, this.grid);
    this.stopListening = listenToKeys(
      () => {},
      () => this.dropTyping(),
    );
  }

  dropTyping() {
    for (const input of this.inputs.values()) input.value = input.sent ?? "";
  }

  close() {
    this.stopListening();
  }

  update(data) {
    this.data = data;
    const typing = focusedNear(this.node);
    this.redrawing = true;
    this.grid.replaceChildren(...data.cards.map((card) => this.card(card)));
    this.redrawing = false;
    if (typing?.isConnected) typing.focus({ preventScroll: true });
    this.sync();
  }

  /** What was typed or slid stays on screen until it is saved or refused. */
  sync() {
    if (tab.unsaved.length) return;
    const { tree, cards } = this.data;
    for (const card of cards) {
      const input = this.inputs.get(card.id);
      if (input && input.value === (input.sent ?? ""))
        input.value = input.sent = card.badge === "unnamed" ? "" : card.name;
    }
    if (!tree || this.slider.matches(":active")) return;
    Object.assign(this.slider, { min: 1, max: tree.finest, value: tree.cut });
    this.drawCut();
  }

  /** The root is at the top. Each branch that crosses the line is one cluster. */
  drawCut() {
    const { finest, branches, own } = this.data.tree;
    const k = Number(this.slider.value);
    const y = (clusters) => 3 + ((TREE.height - 6) * Math.log(clusters)) / Math.log(finest + 1);
    const x = (place) => (TREE.width * (place + 0.5)) / finest;
    const path = ([left, right, level, leftLevel, rightLevel]) =>
      `M${x(left)} ${y(leftLevel)}V${y(level)}H${x(right)}V${y(rightLevel)}`;
    const drawn = (above) =>
      branches
        .filter(([, , level]) => level < k + 0.5 === above)
        .map(path)
        .join("");
    const title = svg("title", {}, "The tree of categories. Each stem that crosses the dashed line is one group.");
    this.tree.replaceChildren(
      title,
      svg("path", { d: drawn(false), class: "below" }),
      svg("path", { d: drawn(true), class: "above" }),
      svg("path", { d: `M0 ${y(k + 0.5)}H${TREE.width}`, class: "cut" }),
    );
    this.cut.textContent = `${k} ${k === 1 ? "group" : "groups"} (the model chose ${own})`;
  }

  card(card) {
    const { run, editable } = this.data;
    const post = (action, details) => tab.step(this.data.view, action, { category: card.name, ...details });
    const row = (title, tiles) =>
      tiles.length
        ? [el("p", {}, title), el("div", { className: "tiles" }, ...tiles.map((tile) => plainTile(run, tile)))]
        : [];
    const offers = card.suggestions.map((name) => button(name, `Name it ${name}`, () => post("rename", { name })));
    const node = el(
      "div",
      { className: "card" },
      el(
        "div",
        { className: "heading" },
        editable ? this.nameField(card, post) : el("b", {}, card.name),
        el("span", { className: `badge ${card.badge}` }, card.badge),
      ),
      el("p", {}, card.figures),
      offers.length ? el("p", { className: "offers" }, "Suggested: ", ...offers) : null,
      ...row("Typical", card.typical),
      ...row("Borderline", card.borderline),
      el(
        "div",
        { className: "bar" },
        button("Open", `Open ${card.name}`, () => changeAddress({ category: card.id, from: null })),
        editable && card.maySplit ? button("Split", `Split ${card.name}`, () => post("split")) : null,
        editable && card.nearest
          ? button(`Merge into ${card.nearest}`, `Merge into ${card.nearest} all of ${card.name}`, () =>
              post("merge", { into: card.nearest }),
            )
          : null,
      ),
    );
    if (editable) this.makeDraggable(node, card);
    return node;
  }

  /** One field per category for as long as the view lives, so that a redraw never takes what is being typed. */
  nameField(card, post) {
    if (!this.inputs.has(card.id)) this.inputs.set(card.id, el("input", { autocomplete: "off" }));
    const input = this.inputs.get(card.id);
    Object.assign(input, { placeholder: card.name, ariaLabel: `Name of ${card.name}` });
    input.onblur = () => {
      // A dialog or another window can take the focus in the middle of a word.
      const wasInterrupted = this.redrawing || isCovered() || !document.hasFocus();
      if (wasInterrupted || !input.value.trim() || input.value === input.sent) return;
      input.sent = input.value;
      post("rename", { name: input.value });
    };
    input.onkeydown = ({ key, isComposing }) => {
      if (key === "Escape") input.value = input.sent;
      if (key !== "Enter" || isComposing) return;
      const fields = [...this.grid.querySelectorAll("input")];
      input.blur();
      fields
        .slice(fields.indexOf(input) + 1)
        .find(({ value }) => !value)
        ?.focus();
    };
    return input;
  }

  makeDraggable(node, card) {
    node.addEventListener("pointerdown", ({ target }) => (node.draggable = target.tagName !== "INPUT"));
    node.ondragstart = (event) => {
      this.dragged = card.name;
      event.dataTransfer.setData("text/plain", card.name);
    };
    node.ondragend = () => (this.dragged = null);
    node.ondragleave = () => node.classList.remove("target");
    node.ondragover = (event) => {
      if (!this.dragged || this.dragged === card.name) return;
      event.preventDefault();
      node.classList.add("target");
    };
    node.ondrop = (event) => {
      event.preventDefault();
      if (this.dragged && this.dragged !== card.name)
        tab.step(this.data.view, "merge", { category: this.dragged, into: card.name });
    };
  }
}

export default keeping((data) => new Cards(data));
