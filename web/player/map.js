// One run's map: drawing, zooming, hovering and the lasso.

import { blankCanvas, clamp, count, el, setText } from "../shared/dom.js";
import { drawDiamond, drawLabel, placeTip, pointNear } from "../shared/drawing.js";
import { LEGEND_LIMIT } from "./colours.js";
import { describeImage } from "./gallery.js";

const PICTURE_SIDE = 30;
const TAP_REACH = 8;
const ROUND_POINTS_UP_TO = 6000;

export class MapView {
  constructor(run, player) {
    this.run = run;
    this.player = player;
    this.screen = new Float32Array(2 * run.size);
    this.canvas = el("canvas", { className: "map", role: "img", "aria-label": `t-SNE map of ${run.title}` });
    this.tip = el("div", { className: "tip", hidden: true });
    const shown = run.size < run.total ? `${count(run.size)} of ${count(run.total)}` : count(run.size);
    this.caption = `${shown} images shown · ◇ prototype`;
    this.note = el("span", { className: "count" });
    this.node = el("div", { className: "stage" }, this.canvas, this.note, this.tip);
    this.drag = null;
    this.canvas.onpointerdown = (event) => this.press(event);
    this.canvas.onpointermove = (event) => this.move(event);
    this.canvas.onpointerup = () => this.lift();
    this.canvas.onpointercancel = () => (this.drag = null);
    this.canvas.onpointerleave = ({ pointerType }) => pointerType === "touch" || this.pointAt(null);
    this.canvas.oncontextmenu = (event) => event.preventDefault();
    this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
  }

  draw() {
    const { run, player, screen } = this;
    const { pen, width, height } = blankCanvas(this.canvas);
    const place = run.locate(player.epoch);
    setText(this.note, this.caption + player.filtered);
    this.unit = 0.47 * Math.min(width, height);
    this.project(run.positions, screen, place, width, height);

    const { colour } = player.colouringOf(run);
    const faded = [];
    const groups = new Map([[player.theme.grey, []]]);
    for (let point = 0; point < run.size; point++) {
      const x = screen[2 * point];
      const y = screen[2 * point + 1];
      if (x < -10 || y < -10 || x > width + 10 || y > height + 10) continue;
      if (!player.isLit(run, point)) {
        faded.push(point);
        continue;
      }
      const own = colour(point, place.frame);
      const key = (player.selection || player.filtered) && own === player.theme.grey ? player.theme.ink : own;
      (groups.get(key) ?? groups.set(key, []).get(key)).push(point);
    }
    const radius = clamp((Math.min(width, height) / 4.5 / Math.sqrt(run.size)) * player.camera.zoom ** 0.4, 1, 5);
    const litRadius = faded.length > run.size / 2 ? Math.max(radius, 2.5) : radius;
    this.drawPoints(pen, faded, player.theme.faded, radius);
    for (const [key, points] of groups) this.drawPoints(pen, points, key, litRadius);
    if (player.showPictures && run.hasPictures) this.drawPictures(pen, groups);
    this.drawPrototypes(pen, place, width, height);
    if (player.marked) this.drawMark(pen, run.images.indexOf(player.marked), width);
    if (this.drag?.path) this.drawLasso(pen);
    if (this.pointed && this.pointed.frame !== place.frame) this.pointAt({ ...this.pointed, frame: place.frame });
  }

  project(frames, target, { low, high, way }, width, height) {
    const { x, y, zoom } = this.player.camera;
    const from = low * target.length;
    const to = high * target.length;
    const scale = this.unit * zoom;
    const stay = (1 - way) / 32767;
    const go = way / 32767;
    for (let at = 0; at < target.length; at += 2) {
      target[at] = width / 2 + (frames[from + at] * stay + frames[to + at] * go - x) * scale;
      target[at + 1] = height / 2 + (frames[from + at + 1] * stay + frames[to + at + 1] * go - y) * scale;
    }
  }

  drawPoints(pen, points, colour, radius) {
    const { screen } = this;
    pen.fillStyle = colour;
    for (const point of points) {
      if (this.run.size > ROUND_POINTS_UP_TO) {
        pen.fillRect(screen[2 * point] - radius, screen[2 * point + 1] - radius, 2 * radius, 2 * radius);
      } else {
        pen.beginPath();
        pen.arc(screen[2 * point], screen[2 * point + 1], radius, 0, 2 * Math.PI);
        pen.fill();
      }
    }
  }

  /** One picture per grid cell, so that they stay legible. Zooming in shows more. */
  drawPictures(pen, groups) {
    const cells = new Map();
    for (const [colour, points] of groups) {
      for (const point of points) {
        const cell = [0, 1].map((axis) => Math.floor(this.screen[2 * point + axis] / PICTURE_SIDE)).join();
        if (!cells.has(cell) || point < cells.get(cell).point) cells.set(cell, { point, colour });
      }
    }
    pen.lineWidth = 2;
    for (const { point, colour } of cells.values()) {
      const image = this.run.picture(point);
      const side = PICTURE_SIDE - 2;
      const box = [this.screen[2 * point] - side / 2, this.screen[2 * point + 1] - side / 2, side, side];
      if (image.naturalWidth) pen.drawImage(image, ...box);
      else image.onload = () => this.player.redraw();
      pen.strokeStyle = colour;
      pen.strokeRect(...box);
    }
  }

  drawPrototypes(pen, place, width, height) {
    const { run, player } = this;
    const spots = new Float32Array(2 * run.categories.length);
    this.project(run.prototypes, spots, place, width, height);
    const classOf = run.classOf.at(-1);
    const focus = player.focusOf(run);
    const shown = [...run.categories.keys()].filter((category) => !focus.length || focus.includes(classOf[category]));
    const radius = shown.length <= 30 ? 6 : 3;
    for (const category of shown.filter((each) => run.hasPrototype[each]))
      drawDiamond(pen, spots.subarray(2 * category), radius, player.theme, radius > 3);
    if (shown.length > LEGEND_LIMIT) return;
    pen.font = "600 12px sans-serif";
    const taken = [];
    for (const category of shown) {
      const name = run.categories[category];
      const text = name.length > 24 ? `${name.slice(0, 23)}…` : name;
      const span = pen.measureText(text).width;
      const [x, y] = spots.subarray(2 * category);
      const left = x + 10 + span > width ? x - 10 - span : x + 10;
      if (taken.some((box) => Math.abs(box.y - y) < 14 && left < box.right && box.left < left + span)) continue;
      taken.push({ left, right: left + span, y });
      drawLabel(pen, text, left, y + 4, player.theme);
    }
  }

  /** The image that the address points to: a ring, with its thumbnail beside it. */
  drawMark(pen, point, width) {
    if (point < 0) return;
    const [x, y] = this.screen.subarray(2 * point);
    const box = [x + 70 > width ? x - 66 : x + 18, Math.max(2, y - 66), 48, 48];
    const image = this.run.hasPictures ? this.run.picture(point) : null;
    if (image?.naturalWidth) pen.drawImage(image, ...box);
    else if (image) image.onload = () => this.player.redraw();
    pen.beginPath();
    pen.arc(x, y, 9, 0, 2 * Math.PI);
    if (image) {
      pen.rect(...box);
      pen.moveTo(x + (box[0] > x ? 6 : -6), y - 6);
      pen.lineTo(box[0] > x ? box[0] : box[0] + 48, box[1] + 48);
    }
    for (const [strokeStyle, lineWidth] of [
      [this.player.theme.paper, 5],
      ["#e5392d", 2.5],
    ]) {
      Object.assign(pen, { strokeStyle, lineWidth });
      pen.stroke();
    }
  }

  drawLasso(pen) {
    pen.beginPath();
    for (const [x, y] of this.drag.path) pen.lineTo(x, y);
    pen.closePath();
    Object.assign(pen, { fillStyle: "rgba(0,114,178,0.1)", strokeStyle: this.player.theme.known, lineWidth: 1.5 });
    pen.fill();
    pen.stroke();
  }

  press(event) {
    this.canvas.setPointerCapture(event.pointerId);
    const at = [event.offsetX, event.offsetY];
    const pans = this.player.tool === "pan" || event.shiftKey || event.button > 0;
    this.drag = pans ? { last: at } : this.player.tool ? { path: [at] } : {};
    this.tapped = event.pointerType === "touch" ? at : null;
    this.pointAt(null);
  }

  move(event) {
    const at = [event.offsetX, event.offsetY];
    if (!this.drag) return this.hover(...at);
    if (this.tapped && Math.hypot(at[0] - this.tapped[0], at[1] - this.tapped[1]) > TAP_REACH) this.tapped = null;
    if (this.drag.path) {
      this.drag.path.push(at);
    } else if (this.drag.last) {
      const { camera } = this.player;
      camera.x -= (at[0] - this.drag.last[0]) / (this.unit * camera.zoom);
      camera.y -= (at[1] - this.drag.last[1]) / (this.unit * camera.zoom);
      this.drag.last = at;
      this.player.tellCamera();
    }
    this.player.redraw();
  }

  lift() {
    const path = this.drag?.path;
    this.drag = null;
    if (this.tapped) return this.hover(...this.tapped);
    if (!path) return;
    const caught = [...this.run.images.keys()].filter((point) => {
      return (
        this.player.isInFocus(this.run, point) && encloses(path, this.screen[2 * point], this.screen[2 * point + 1])
      );
    });
    this.player.lasso(this.run, caught);
  }

  wheel(event) {
    event.preventDefault();
    const x = (event.offsetX - this.canvas.clientWidth / 2) / this.unit;
    const y = (event.offsetY - this.canvas.clientHeight / 2) / this.unit;
    this.player.zoom(Math.exp(-clamp(event.deltaY, -200, 200) / 400), x, y);
  }

  hover(x, y) {
    const nearest = pointNear(this.screen, x, y, (point) => this.player.isInFocus(this.run, point));
    this.pointAt(nearest < 0 ? null : { point: nearest, frame: this.run.locate(this.player.epoch).frame, x, y });
  }

  /** Show one image's card, or none. */
  pointAt(pointed) {
    this.pointed = pointed;
    this.tip.hidden = !pointed;
    if (!pointed) return;
    const { point, frame, x, y } = pointed;
    this.tip.replaceChildren(...describeImage(this.run, point, frame));
    placeTip(this.tip, this.canvas, x, y);
  }
}

/** The even-odd rule: a ray from a point inside crosses the outline an odd number of times. */
function encloses(path, x, y) {
  let inside = false;
  for (let at = 0; at < path.length; at++) {
    const [x1, y1] = path[at];
    const [x2, y2] = path.at(at - 1);
    if (y1 > y !== y2 > y && x < x1 + ((y - y1) / (y2 - y1)) * (x2 - x1)) inside = !inside;
  }
  return inside;
}
