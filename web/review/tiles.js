// Pictures, as the review's components show them.

import { el, pressed } from "../shared/dom.js";

/** A click on this element, wherever it lies, opens the image in the viewer. */
export function enlarging(run, tile) {
  return { "data-run": run, "data-image": tile.name };
}

export function picture(tile) {
  return tile.url ? el("img", { src: tile.url, alt: tile.name, draggable: false }) : el("span", {}, tile.name);
}

export function plainTile(run, tile) {
  return el("div", { className: "tile", title: tile.name, ...enlarging(run, tile) }, picture(tile));
}

export function tickableTile(run, tile, ticked, toggle) {
  const zoom = el("i", { className: "zoom", title: "Enlarge", ...enlarging(run, tile) }, "⤢");
  const caption = tile.caption ? el("span", {}, tile.caption) : null;
  const node = el("button", { className: "tile", title: tile.name, onclick: toggle }, picture(tile), caption, zoom);
  pressed(node, ticked);
  return node;
}
