// A few classes in the flat through their prototypes: a plane for three, and a space that turns for four.

import { writeNumbers } from "../shared/address.js";
import { clamp, count } from "../shared/dom.js";
import { dragged, drawDiamond, drawEdges, drawLabel, turned } from "../shared/drawing.js";
import { MapView } from "./map.js";

/** Left, right, bottom and top of all that any frame shows. A space that turns may reach 1 in every direction. */
function boundsOf({ dimensions, positions, prototypes }) {
  if (dimensions === 3) return [-1, 1, -1, 1];
  const bounds = [Infinity, -Infinity, Infinity, -Infinity];
  for (const values of [positions, prototypes]) {
    values.forEach((value, at) => {
      const side = 2 * (at % 2);
      [bounds[side], bounds[side + 1]] = [
        Math.min(bounds[side], value / 32767),
        Math.max(bounds[side + 1], value / 32767 + 1e-6),
      ];
    });
  }
  return bounds;
}

export class SpanView extends MapView {
  constructor(run, player) {
    super(run, player);
    this.canvas.ariaLabel = "Classes around their prototypes";
    this.caption = `${count(run.size)} images · ◇ prototype${run.dimensions === 3 ? " · drag to turn" : ""}`;
    this.bounds = boundsOf(run);
  }

  project(frames, target, { low, high, way }, width, height) {
    const { dimensions } = this.run;
    const size = (target.length / 2) * dimensions;
    const flat = dimensions === 2;
    const [left, right, bottom, top] = this.bounds;
    const scale = Math.min((width - 60) / (right - left), (height - 70) / (top - bottom));
    for (let point = 0; 2 * point < target.length; point++) {
      const along = (axis) => {
        const at = point * dimensions + axis;
        return (frames[low * size + at] * (1 - way) + frames[high * size + at] * way) / 32767;
      };
      const [x, y] = flat ? [along(0), along(1)] : turned([along(0), along(2), along(1)], this.player.turn);
      target[2 * point] = width / 2 + (x - (left + right) / 2) * scale;
      target[2 * point + 1] = height / 2 - 4 - (y - (bottom + top) / 2) * scale;
    }
  }

  drawPrototypes(pen, place, width, height) {
    const { run, player } = this;
    const spots = new Float32Array(2 * run.span.length);
    this.project(run.prototypes, spots, place, width, height);
    const corners = run.span.map((_, at) => [...spots.subarray(2 * at, 2 * at + 2)]);
    drawEdges(pen, corners, player.theme.grey);
    corners.forEach(([x, y], at) => {
      drawDiamond(pen, [x, y], 7, player.theme);
      const name = run.classes[run.span[at]].slice(0, 24);
      pen.font = "600 12px sans-serif";
      const span = pen.measureText(name).width;
      drawLabel(
        pen,
        name,
        clamp(x - span / 2, 2, width - span - 2),
        clamp(y + (y < height / 2 ? -16 : 26), 12, height - 22),
        player.theme,
      );
    });
  }

  press(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.drag = { last: [event.offsetX, event.offsetY] };
    this.hover(...this.drag.last);
  }

  move({ offsetX: x, offsetY: y }) {
    if (!this.drag || this.run.dimensions < 3) return this.hover(x, y);
    this.pointAt(null);
    this.player.turn = dragged(this.player.turn, x - this.drag.last[0], y - this.drag.last[1]);
    this.drag.last = [x, y];
    this.player.tell({ turn: writeNumbers(this.player.turn) });
    this.player.redraw();
  }

  lift() {
    this.drag = null;
  }

  wheel() {}
}
