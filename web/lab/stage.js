// One training's picture: the embedding, and what the method is doing to it.

import { ACCURACIES, Curve } from "../shared/curves.js";
import { blankCanvas, clamp, el, setText } from "../shared/dom.js";
import {
  dragged,
  drawDiamond,
  drawEdges,
  drawLabel,
  placeTip,
  pointNear,
  strokePath,
  turned,
} from "../shared/drawing.js";
import { degrees, percent } from "./experiments.js";
import { dot, groupMeans, mean, norm, range, scaled, sum, unit } from "./maths.js";

/** The temperature by which cosines with the corners become weights, for drawing more than three dimensions. */
const DRAWING_TEMPERATURE = 0.25;

/** A frame's points and corners, in three dimensions or fewer. Beyond three, the corners go on a circle. */
function flattened(frame) {
  if (frame.map) return { points: frame.map, corners: [] };
  if (frame.points[0].length === 3) return frame;
  const circle = frame.corners.map((_, at) =>
    [Math.sin, Math.cos].map((wave) => wave((2 * Math.PI * at) / frame.corners.length)),
  );
  const directions = frame.corners.map(unit);
  const between = (point) => {
    const odds = directions.map((corner) => Math.exp(dot(point, corner) / DRAWING_TEMPERATURE));
    return [0, 1].map(
      (axis) =>
        dot(
          odds,
          circle.map((place) => place[axis]),
        ) / sum(odds),
    );
  };
  const reach = norm(between(frame.corners[0]));
  return { points: frame.points.map((point) => scaled(between(point), 1 / reach)), corners: circle };
}

/** A canvas that turns when it is dragged, or by the arrow keys. `owner.turn` is the view, and `owner.tell` stores it. */
export function turnable(label, owner, onPoint = (_at) => {}) {
  const canvas = el("canvas", { className: "map", tabIndex: 0, role: "img", "aria-label": label });
  let from = null;
  const turnBy = (dx, dy) => Object.assign(owner, { turn: dragged(owner.turn, dx, dy), wasTurned: true });
  canvas.onpointerdown = ({ pointerId, offsetX, offsetY }) => {
    canvas.setPointerCapture(pointerId);
    onPoint((from = [offsetX, offsetY]));
  };
  canvas.onpointermove = ({ offsetX: x, offsetY: y }) => {
    onPoint(from ? null : [x, y]);
    if (from) turnBy(x - from[0], y - from[1]);
    from &&= [x, y];
  };
  canvas.onpointerup = canvas.onpointercancel = () => {
    from = null;
    owner.tell();
  };
  canvas.onkeyup = ({ key }) => key.startsWith("Arrow") && owner.tell();
  canvas.onpointerleave = ({ pointerType }) => pointerType === "touch" || onPoint(null);
  canvas.onkeydown = (event) => {
    const by = { ArrowLeft: [-15, 0], ArrowRight: [15, 0], ArrowUp: [0, -15], ArrowDown: [0, 15] }[event.key];
    if (!by) return;
    event.preventDefault();
    turnBy(...by);
  };
  return canvas;
}

export function drawSphere(pen, place, radius, { line }) {
  const ring = (point) => range(49).map((at) => point(Math.cos((at * Math.PI) / 24), Math.sin((at * Math.PI) / 24)));
  const [x, y] = place([0, 0, 0]);
  strokePath(
    pen,
    line,
    1,
    ring((a, b) => [x + a * radius, y + b * radius]),
  );
  for (const circle of [(a, b) => [a, 0, b], (a, b) => [a, b, 0], (a, b) => [0, a, b]]) {
    strokePath(
      pen,
      line,
      0.4,
      ring((a, b) => place(circle(a, b))),
    );
  }
}

export class Stage {
  constructor(lab, side) {
    this.lab = lab;
    this.side = side;
    this.canvas = turnable("The embedding. The arrow keys turn it.", lab, (at) => (this.pointer = at));
    this.tip = el("div", { className: "tip", hidden: true });
    this.heading = el("h3");
    this.note = el("p", { className: "round" });
    this.picture = el("div", { className: "stage" }, this.canvas, this.tip);
    const spread = new Curve("Spread within ÷ between classes", { nc1: "NC1" }, (value) => value.toFixed(2));
    const first = side.isPlain
      ? new Curve("Angles between two classes", { widest: "Widest", narrowest: "Narrowest" }, degrees)
      : new Curve("Accuracy on unlabelled images", ACCURACIES, percent);
    this.charts = [{ curve: first, limits: [0, side.isPlain ? 180 : 1] }, { curve: spread }];
  }

  /** Draw the `way` from the frame before to this one. In slow motion, `phase` is the part of the method to show. */
  draw(way, phase, theme) {
    const { side, lab } = this;
    const { pen, width, height } = blankCanvas(this.canvas);
    const [from, to] = [side.before, side.frame].map((frame) => (frame.flat ??= flattened(frame)));
    const frame = phase === "pull" ? side.before : side.frame;
    const solid = to.points[0].length === 3;
    const radius = Math.min(width / 2 - 26, height / 2 - (solid ? 16 : 26));
    const place = (point) => {
      const [x, y, depth = 1] = solid ? turned(point, lab.turn) : point;
      return [width / 2 + x * radius, height / 2 - y * radius, depth];
    };
    const moved = (part) => {
      const glides = from[part].length === to[part].length && from.points[0].length === to.points[0].length;
      return to[part].map((end, at) =>
        place(glides ? Array.from(end, (value, axis) => value * way + from[part][at][axis] * (1 - way)) : end),
      );
    };
    const spots = moved("points");
    const corners = moved("corners");
    const middle = place([0, 0, 0]);
    if (solid) drawSphere(pen, place, radius, theme);
    if (solid) drawEdges(pen, corners, theme.muted);
    if (phase && frame.round && corners.length) this.drawPhase(pen, phase, frame, spots, corners, theme);

    const size = clamp(radius / 55, 2, 3.4);
    const colours = lab.coloursOf(theme);
    const inBatch = new Set(frame.batch);
    pen.lineWidth = 1.2;
    for (const id of solid ? range(spots.length).sort((a, b) => spots[a][2] - spots[b][2]) : range(spots.length)) {
      const [x, y, depth] = spots[id];
      const isLit = phase === "embed" ? inBatch.has(id) : phase !== "keep" || frame.round.kept[id];
      pen.fillStyle = pen.strokeStyle = colours[side.truth[id]];
      pen.globalAlpha = clamp(0.65 + 0.3 * depth, 0.3, 1) * (isLit ? 1 : 0.25);
      pen.beginPath();
      pen.arc(x, y, Math.max(1, size * (1 + 0.2 * depth)), 0, 2 * Math.PI);
      if (frame.round?.kept[id] ?? true) pen.fill();
      else pen.stroke();
    }
    Object.assign(pen, { globalAlpha: 1, textAlign: "center" });
    corners.forEach(([x, y], number) => {
      if (side.isPlain) return strokePath(pen, colours[number], 2.5, [middle, [x, y]]);
      const outward = 17 / Math.max(1, Math.hypot(x - middle[0], y - middle[1]));
      drawDiamond(pen, [x, y], 7, theme);
      drawLabel(
        pen,
        number,
        x + (x - middle[0]) * outward,
        clamp(y + (y - middle[1]) * outward + 4, 12, height - 3),
        theme,
      );
    });
    if (["cluster", "match"].includes(phase)) this.nameClusters(pen, phase, frame.round, spots, theme);
    this.describe(frame, spots);
    this.drawCharts(theme);
  }

  /** Lines from each image to its cluster's centre, from there to a prototype, or along the pull. */
  drawPhase(pen, phase, { round, batch }, spots, corners, theme) {
    const centres = groupMeans(spots, round.clusters, round.permutation.length);
    const lines = {
      cluster: () => spots.map((spot, id) => [spot, centres[round.clusters[id]]]),
      match: () =>
        [...new Set(round.clusters)].map((cluster) => [centres[cluster], corners[round.permutation[cluster]]]),
      pull: () => batch.filter((id) => round.kept[id]).map((id) => [spots[id], corners[round.targets[id]]]),
    }[phase];
    for (const ends of lines?.() ?? [])
      if (ends[1])
        strokePath(
          pen,
          phase === "cluster" ? theme.muted : theme.accent,
          { cluster: 0.3, match: 3, pull: 0.7 }[phase],
          ends,
        );
  }

  nameClusters(pen, phase, { clusters, permutation }, spots, theme) {
    const taken = [];
    groupMeans(spots, clusters, permutation.length).forEach(([x, y], cluster) => {
      if (!clusters.includes(cluster)) return;
      while (taken.some((other) => Math.abs(other[0] - x) < 56 && Math.abs(other[1] - y) < 13)) y += 7;
      taken.push([x, y]);
      drawLabel(pen, phase === "match" ? `${cluster} → ◇${permutation[cluster]}` : `cluster ${cluster}`, x, y, theme);
    });
  }

  /** The scores at each epoch so far, and last of all those of this step. */
  get rows() {
    const { side } = this;
    const epoch = side.step / side.perEpoch;
    const earlier = side.history.filter((row) => row.epoch < epoch).map((row) => ({ ...row.scores, epoch: row.epoch }));
    return [...earlier, { ...side.frame.scores, epoch }];
  }

  /** Two sides share their axes. */
  drawCharts(theme) {
    const { side, lab } = this;
    const last = Math.max(lab.experiment?.epochs ?? 20, Math.ceil(side.step / side.perEpoch));
    const rows = this.rows.map((row) => ({ ...row, x: row.epoch / last }));
    const allRows = lab.stages.flatMap((stage) => stage.rows);
    for (const { curve, limits } of this.charts) {
      curve.draw(
        rows,
        rows.at(-1),
        [
          [0, 0],
          [1, last],
        ],
        limits ?? curve.rangeOf(allRows, true),
        theme,
      );
    }
  }

  describe({ round, labels, takenFor, scores }, spots) {
    const { side, lab } = this;
    if (round) {
      const renumbered = round.permutation.filter((prototype, found) => prototype !== found).length;
      const matched = side.values.scm ? `SCM renumbered ${renumbered || "no"} clusters` : "SCM is off";
      const moved =
        round.churn === null ? "" : ` ${matched}. On average, ${percent(scores.churn)} get a new prototype in a round.`;
      setText(this.note, `Round ${round.number}: ${percent(mean(round.kept))} of the images are pulled.${moved}`);
    }
    const id = this.pointer
      ? pointNear(
          spots.flatMap((spot) => spot.slice(0, 2)),
          ...this.pointer,
        )
      : -1;
    this.tip.hidden = id < 0;
    if (id < 0) return;
    const { classes } = lab.script.inputs;
    const { truth, row } = side.items[id];
    const lines = [
      labels[id] >= 0
        ? "Has its label"
        : `No label; ${takenFor[id] === truth ? "✓" : "✗"} taken for ${classes[takenFor[id]] ?? "no class"}`,
    ];
    if (round) lines.push(round.kept[id] ? `Pulled to prototype ${round.targets[id]}` : "Not in its cluster's top α");
    if ([id, ...lines].join() !== this.shown) {
      const text = el("div", {}, el("b", {}, classes[truth]), ...lines.map((line) => el("div", {}, line)));
      this.tip.replaceChildren(
        ...(row === undefined ? [] : [el("img", { src: lab.photos.pictures[row], alt: "" })]),
        text,
      );
    }
    this.shown = [id, ...lines].join();
    placeTip(this.tip, this.canvas, ...this.pointer);
  }
}
