// The student's own data: a choice among the photos, or a drawing.

import { blankCanvas, button, clamp, el, pressed, setText, swatch, toggle } from "../shared/dom.js";
import { drawDiamond } from "../shared/drawing.js";
import { BRUSHES, drawShape, KNOWN_BRUSHES, MOST_POINTS, readDrawing, SHAPES, writeDrawing } from "./inputs.js";
import { Random, range } from "./maths.js";

const ROLE_WORDS = { o: "left out", n: "novel", k: "known" };
const NEXT_ROLE = { o: "n", n: "k", k: "o" };

export function photoPicker(photos, roles, onChange) {
  const buttons = photos.classes.map((name, id) => {
    const change = () => onChange(roles.slice(0, id) + NEXT_ROLE[roles[id]] + roles.slice(id + 1));
    const picture = el("img", { src: photos.pictures[photos.typical[id]], alt: "" });
    const node = el(
      "button",
      { type: "button", "data-key": name, onclick: change },
      picture,
      name,
      el("small", {}, ROLE_WORDS[roles[id]]),
    );
    pressed(node, roles[id] !== "o");
    return node;
  });
  const how =
    "Click a photo to make its class novel (no labels), known (some labels) or left out. Up to four fit on a sphere.";
  return el("div", {}, el("div", { className: "kinds" }, ...buttons), el("p", { className: "heading" }, how));
}

export class Pad {
  /** `pen` holds the brush and the keyboard's cursor, which outlast a drawing. */
  constructor(drawing, pen, onChange) {
    this.points = readDrawing(drawing);
    this.pen = pen;
    this.onChange = onChange;
    this.random = new Random(drawing.length);
    const canvas = (this.canvas = el("canvas", {
      tabIndex: 0,
      role: "application",
      "aria-label": "Drawing pad. The arrow keys move, and Space draws.",
    }));
    const paintAt = ({ offsetX, offsetY }) => this.paint(offsetX / canvas.clientWidth, offsetY / canvas.clientHeight);
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      paintAt(event);
    };
    canvas.onpointermove = (event) =>
      this.last &&
      Math.hypot(
        event.offsetX / canvas.clientWidth - this.last[0],
        event.offsetY / canvas.clientHeight - this.last[1],
      ) > 0.03 &&
      paintAt(event);
    canvas.onpointerup = canvas.onpointercancel = () => this.last && this.finish();
    canvas.onkeydown = (event) => this.press(event);
    this.brushes = BRUSHES.map((name, brush) => {
      const node = toggle(`${name}, ${brush < KNOWN_BRUSHES ? "known" : "novel"}`, false, () => (pen.brush = brush));
      node.prepend(swatch(""));
      return node;
    });
    const shapes = Object.keys(SHAPES).map((name) => button(name, name, () => onChange(drawShape(name))));
    this.note = el("p", { className: "heading" });
    const bar = (...children) => el("div", { className: "bar" }, ...children);
    this.node = el(
      "div",
      { className: "pad" },
      canvas,
      bar(...this.brushes),
      bar(
        ...shapes,
        button("Clear", "Clear", () => onChange("none")),
      ),
      this.note,
    );
  }

  paint(x, y) {
    this.last = [x, y];
    for (const _ of range(Math.min(3, MOST_POINTS - this.points.length))) {
      this.points.push([...[x, y].map((place) => clamp(place + 0.025 * this.random.normal(), 0, 1)), this.pen.brush]);
    }
  }

  finish() {
    this.onChange(writeDrawing(this.points));
  }

  press(event) {
    const by = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1], " ": [0, 0] }[event.key];
    if (!by) return;
    event.preventDefault();
    this.pen.cursor = this.pen.cursor.map((place, axis) => clamp(place + 0.05 * by[axis], 0, 1));
    if (event.key !== " ") return;
    this.paint(...this.pen.cursor);
    this.finish();
  }

  draw(theme) {
    const { palette } = theme;
    const { pen, width, height } = blankCanvas(this.canvas);
    for (const [x, y, brush] of this.points) {
      pen.fillStyle = palette[brush];
      pen.beginPath();
      pen.arc(x * width, y * height, 3, 0, 2 * Math.PI);
      pen.fill();
    }
    if (this.canvas.matches(":focus-visible"))
      drawDiamond(pen, [this.pen.cursor[0] * width, this.pen.cursor[1] * height], 6, theme);
    this.brushes.forEach((node, brush) => {
      pressed(node, brush === this.pen.brush);
      node.querySelector("i").style.background = palette[brush];
    });
    setText(
      this.note,
      this.points.length < MOST_POINTS
        ? "Drag on the pad to add points."
        : `The pad is full, at ${MOST_POINTS} points. Clear it to draw anew.`,
    );
  }
}
