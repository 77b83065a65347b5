// Small charts of measures against epochs. Colours stand for classes, so lines differ by their dashes.

import { blankCanvas, el, svg } from "./dom.js";
import { strokePath } from "./drawing.js";

const STROKES = { all: [3, []], old: [1.5, [6, 3]], new: [1.5, [1.5, 2.5]] };

export class Curve {
  /** `series` maps a measure's key to its name; `format` writes a value. */
  constructor(title, series, format) {
    this.format = format;
    this.series = Object.entries(series).map(([key, name], at) => ({
      key,
      name,
      stroke: STROKES[key] ?? [2, at ? [6, 3] : []],
      figure: el("b"),
    }));
    this.canvas = el("canvas", { className: "curve", role: "img", "aria-label": title });
    const figures = this.series.map(({ name, stroke, figure }) =>
      el("span", {}, strokeSample(stroke[0], stroke[1]), `${name} `, figure),
    );
    const heading = el("div", { className: "heading" }, title);
    this.node = el(
      "div",
      { className: "chart" },
      heading,
      el("div", { className: "figures" }, ...figures),
      this.canvas,
    );
  }

  /** `rows` have the measures and a place `x` from 0 to 1. `ticks` pair places with epochs, and `now` is the row on screen. */
  draw(rows, now, ticks, limits, { ink, line, muted }) {
    const [low, high] = limits;
    const { pen, width, height } = blankCanvas(this.canvas);
    const x = (place) => 38 + (width - 46) * place;
    const y = (value) => height - 18 - ((height - 26) * (value - low)) / (high - low);
    Object.assign(pen, { font: "11px sans-serif", fillStyle: muted, textAlign: "right" });
    for (const value of [low, high]) {
      strokePath(pen, line, 1, [
        [x(0), y(value)],
        [x(1), y(value)],
      ]);
      pen.fillText(this.format(value).replace(".0%", "%"), 34, y(value) + 4);
    }
    pen.fillText(`epoch ${ticks.at(-1)[1]}`, x(1), height - 3);
    let taken = -Infinity;
    for (const [place, epoch] of ticks) {
      if (x(place) >= taken + 30 && x(place) < width - 68) pen.fillText(epoch, (taken = x(place)) + 4, height - 3);
    }
    strokePath(pen, line, 1, [
      [x(now.x), 2],
      [x(now.x), height - 18],
    ]);
    pen.fillStyle = ink;
    for (const { key, stroke, figure } of this.series) {
      figure.parentElement.hidden = now[key] === null;
      if (now[key] === null) continue;
      pen.setLineDash(stroke[1]);
      strokePath(
        pen,
        ink,
        stroke[0],
        rows.map((row) => [x(row.x), y(row[key])]),
      );
      pen.beginPath();
      pen.arc(x(now.x), y(now[key]), 3, 0, 2 * Math.PI);
      pen.fill();
      figure.textContent = this.format(now[key]);
    }
    pen.setLineDash([]);
  }

  /** The tenths that hold every value. */
  rangeOf(rows, fromZero) {
    const values = rows.flatMap((row) => this.series.map(({ key }) => row[key])).filter((value) => value !== null);
    return [
      fromZero ? 0 : Math.max(0, Math.floor(Math.min(...values) * 10 - 1e-9) / 10),
      Math.ceil(Math.max(0.1, ...values) * 10) / 10,
    ];
  }
}

function strokeSample(width, dashes) {
  const look = { d: "M0 4h20", stroke: "currentColor", "stroke-width": width, "stroke-dasharray": dashes.join(" ") };
  return svg("svg", { class: "stroke", "aria-hidden": "true" }, svg("path", look));
}

export const ACCURACIES = { all: "All", old: "Old", new: "New" };

/** A recorded run's curves. Frames are evenly spaced, as on the slider, so early epochs may be stretched. */
export class RunCurves {
  /** `stops` are the epochs of all the runs on screen, so that their curves have one axis. */
  constructor({ epochs, curves, hasTruth }, stops) {
    const place = (epoch) => stops.indexOf(epoch) / Math.max(1, stops.length - 1);
    this.rows = epochs.map((epoch, at) => {
      const measures = Object.entries(curves).map(([key, values]) => [key, values[at]]);
      return { ...Object.fromEntries(measures), epoch, x: place(epoch) };
    });
    this.ticks = stops.filter((epoch) => epoch % 1 === 0).map((epoch) => [place(epoch), epoch]);
    const spread = `Spread within ÷ between ${hasTruth ? "classes" : "categories"}`;
    this.collapse = new Curve(spread, { nc1: "NC1" }, (value) => value.toFixed(2));
    this.charts = [this.collapse];
    if (hasTruth)
      this.charts.unshift(
        new Curve("Accuracy on unlabelled images", ACCURACIES, (value) => `${(100 * value).toFixed(1)}%`),
      );
  }

  /** `allRows` are those of all the runs on screen. */
  draw(frame, allRows, theme) {
    for (const chart of this.charts)
      chart.draw(this.rows, this.rows[frame], this.ticks, chart.rangeOf(allRows, chart === this.collapse), theme);
  }
}
