// A grid of images to tick, and to name or exclude. The ticks live here, so they stay when the page of images turns.

import { tab } from "../shared/channel.js";
import { keeping } from "../shared/component.js";
import { button, clickedOnce, count, el, pressed } from "../shared/dom.js";
import { listenToKeys } from "../shared/keys.js";
import { tickableTile } from "./tiles.js";

class Picker {
  constructor(data, setStateValue) {
    this.chosen = new Set(data.chosen);
    this.tell = () => setStateValue("chosen", { id: data.id, rows: [...this.chosen], at: Date.now() });
    this.names = el("datalist", { id: "names" });
    this.input = el("input", { placeholder: "Pick or type a name", "aria-label": "Name", autocomplete: "off" });
    this.input.setAttribute("list", "names");
    this.input.oninput = () => this.sync();
    this.input.onkeydown = ({ key, isComposing }) =>
      key === "Enter" && !isComposing && this.chosen.size && this.answer.click();
    this.answer = el("button", {
      type: "button",
      onclick: () => (this.input.value.trim() ? this.step("answer") : this.input.focus()),
    });
    this.exclude = el("button", { type: "button", className: "quiet", onclick: () => this.step("exclude") });
    this.ticks = el("span", { className: "bar" });
    this.grid = el("div", { className: "tiles" });
    const editing = data.editing ? [this.input, this.names, this.answer, this.ticks, this.exclude] : [this.ticks];
    this.node = el("div", {}, data.single ? null : el("div", { className: "bar" }, ...editing), this.grid);
    clickedOnce(this.answer);
    clickedOnce(this.exclude);
    this.stopListening = listenToKeys(
      () => {},
      () => {
        this.input.value = "";
        this.sync();
      },
    );
  }

  close() {
    this.stopListening();
  }

  /** A step applies to the ticked images, or else to all, on any page. */
  step(action) {
    const { view, rows, oneCategory } = this.data.editing;
    const ticked = [...this.chosen];
    const name = action === "answer" ? this.input.value : "";
    tab.step(view, action, { rows: ticked.length ? ticked : rows, name, exceptions: oneCategory && ticked.length > 0 });
  }

  sync() {
    if (!this.data.editing) return;
    const which = this.chosen.size
      ? `${count(this.chosen.size)} ticked`
      : `all ${count(this.data.editing.rows.length)}`;
    const busy = tab.unsaved.length > 0;
    Object.assign(this.answer, { textContent: `Name ${which}`, disabled: busy });
    this.answer.classList.toggle("primary", Boolean(this.input.value.trim()));
    Object.assign(this.exclude, { textContent: `Exclude ${which}`, disabled: busy });
  }

  update(data) {
    this.data = data;
    if (data.single) this.chosen = new Set(data.chosen); // One image is part of the view, which the address owns.
    const change = (edit) => () => {
      edit();
      this.tell();
      this.sync();
      tiles.forEach((node, at) => pressed(node, this.chosen.has(data.tiles[at].row)));
    };
    const toggle = (row) => {
      if (data.single) this.chosen.clear();
      if (!this.chosen.delete(row)) this.chosen.add(row);
    };
    const tiles = data.tiles.map((tile) => {
      return tickableTile(
        data.run,
        tile,
        this.chosen.has(tile.row),
        change(() => toggle(tile.row)),
      );
    });
    const all = button(
      "Tick all shown",
      "Tick all shown",
      change(() => data.tiles.forEach(({ row }) => this.chosen.add(row))),
    );
    const none = button(
      "Untick all",
      "Untick all",
      change(() => this.chosen.clear()),
    );
    this.node.style.setProperty("--side", `${data.side}px`);
    this.names.replaceChildren(...(data.editing?.names ?? []).map((value) => el("option", { value })));
    this.ticks.replaceChildren(all, none);
    this.grid.replaceChildren(...tiles);
    this.sync();
  }
}

export default keeping((data, setStateValue) => new Picker(data, setStateValue));
