// The lesson's figures, by kind. Each takes what gcd_core/export/exhibits.py worked out, and gives a view with a `node`.

import { percent } from "../lab/experiments.js";
import { Lab } from "../lab/lab.js";
import { simplex } from "../lab/maths.js";
import { drawSphere, turnable } from "../lab/stage.js";
import { readNumbers, writeNumbers } from "../shared/address.js";
import { blankCanvas, el } from "../shared/dom.js";
import { drawDiamond, drawEdges, strokePath, turned } from "../shared/drawing.js";
import { themeOf } from "../shared/theme.js";
import { Heaps } from "./heaps.js";

function photoTile({ photos }, { row, picture, caption, mark }) {
  const image = el("img", {
    src: picture ?? photos.pictures[row],
    alt: row === undefined ? "" : photos.classes[photos.truth[row]],
  });
  const node = el("figure", { title: image.alt }, image, caption ? el("figcaption", {}, caption) : null);
  if (mark) node.dataset.mark = mark;
  return node;
}

class SimplexView {
  constructor(lesson, { k }) {
    this.lesson = lesson;
    this.corners = simplex(k, 3);
    this.turn = readNumbers(lesson.address.read().turn, 2) ?? (k === 4 ? [2.9, 0.35] : [0.3, 0.2]);
    this.canvas = turnable(`${k} directions that are equally far apart. The arrow keys turn them.`, this);
    this.node = el("div", { className: "stage" }, this.canvas);
    this.tick();
  }

  tell() {
    this.lesson.address.write({ turn: writeNumbers(this.turn) });
  }

  tick() {
    this.request = requestAnimationFrame(() => this.tick());
    const theme = themeOf(this.node, this.lesson.photos.colours);
    const shows = [this.turn, theme.ink, this.canvas.clientWidth, this.canvas.clientHeight].join();
    if (!this.canvas.clientWidth || shows === this.drawn) return;
    this.drawn = shows;
    const { pen, width, height } = blankCanvas(this.canvas);
    const radius = Math.min(width, height) / 2 - 20;
    const place = (point) => {
      const [x, y] = turned(point, this.turn);
      return [width / 2 + x * radius, height / 2 - y * radius];
    };
    drawSphere(pen, place, radius, theme);
    drawEdges(pen, this.corners.map(place), theme.muted);
    this.corners.map(place).forEach((corner, at) => {
      strokePath(pen, theme.palette[at], 3, [place([0, 0, 0]), corner]);
      drawDiamond(pen, corner, 8, theme, true);
    });
  }

  close() {
    cancelAnimationFrame(this.request);
  }
}

export const FIGURES = {
  photos(lesson, { groups, side }) {
    const node = el("div", { className: "groups" });
    node.style.setProperty("--side", `${side}px`);
    for (const { heading, tiles } of groups) {
      node.append(
        el(
          "div",
          {},
          heading ? el("h3", {}, heading) : null,
          el("div", { className: "photos" }, ...tiles.map((tile) => photoTile(lesson, tile))),
        ),
      );
    }
    return { node };
  },

  bars(_, { groups }) {
    const bar = ([name, share]) => {
      const filled = el("i");
      filled.style.width = percent(share);
      return el("div", { className: "measure" }, name, el("span", {}, filled), el("b", {}, percent(share)));
    };
    return {
      node: el(
        "div",
        { className: "bars" },
        ...groups.map(({ heading, bars }) => el("div", {}, el("h3", {}, heading), ...bars.map(bar))),
      ),
    };
  },

  simplex: (lesson, figure) => new SimplexView(lesson, figure),
  heaps: ({ address }, figure) => new Heaps(figure, address),
  lab: ({ photos, address }, { opening }) => new Lab(photos, address, { opening }),
};
