// The player: controls, the clock, and the state that its panels share. No frame needs the server.

import {
  changeAddress,
  readAddress,
  readNumbers,
  readPoints,
  showInAddress,
  writeNumbers,
  writePoints,
} from "../shared/address.js";
import { RunCurves } from "../shared/curves.js";
import { button, clamp, count, el, pressed, showPlaying, swatch } from "../shared/dom.js";
import { FIRST_TURN } from "../shared/drawing.js";
import { themeOf, watchScheme } from "../shared/theme.js";
import { colouring, colourings } from "./colours.js";
import { RunData, readHeader } from "./data.js";
import { Gallery } from "./gallery.js";
import { MapView } from "./map.js";
import { SpanView } from "./span.js";

const FRAMES_PER_SECOND = 3;
const LONGEST_PLAY_SECONDS = 30;
/** There a swipe scrolls the page, until a tool is chosen. */
const BY_TOUCH = matchMedia("(pointer: coarse)").matches;

class Player {
  /** `opening` holds parameters as the address does. A `linked` player lays the address over them, and updates it. */
  constructor(bytes, { id, opening = {}, linked = false }) {
    const [header, body] = readHeader(bytes);
    const { buffer } = new Uint8Array(body); // A copy, because typed arrays need aligned offsets.
    this.runs = header.panels.map((panel) => new RunData(panel, buffer));
    this.stops = [...new Set(this.runs.flatMap((run) => run.epochs))].sort((a, b) => a - b);
    this.id = id;
    this.linked = linked;
    this.colours = header.colours;
    this.tool = BY_TOUCH ? null : "lasso";
    this.untold = {};
    this.path = location.pathname;
    /** @type {((points: string) => void) | null} Passes a lasso on to Review. */
    this.handOn = null;
    this.build(this.runs[0]);
    watchScheme(this.node, () => this.restyle());
    this.filter(null);
    this.follow = () => this.show(linked ? { ...opening, ...readAddress() } : opening);
    if (linked) addEventListener("popstate", this.follow);
    this.resizes = new ResizeObserver(() => this.redraw());
    this.resizes.observe(this.node);
  }

  /** Take the view that these parameters describe, and name any that cannot be shown. */
  show(parameters) {
    const { epoch, focus, colour, pictures, zoom, turn, lasso, point } = parameters;
    const [lead] = this.runs;
    const faults = [];
    const checked = (name, given, value) => {
      if (given && !value) faults.push(`${name} '${given.slice(0, 30)}'`);
      return value;
    };
    clearTimeout(this.telling);
    this.untold = {};
    this.playing = false;
    this.showPictures = pictures === "1" && !lead.span;
    const distances = this.stops.map((stop) => Math.abs(stop - (Number(epoch) || 0)));
    this.time = this.goal = distances.indexOf(Math.min(...distances));
    const classes = [...new Set((focus ?? "").split(",").filter(Boolean).map(Number))];
    this.focus = lead.span ?? classes.filter((index) => index in lead.classes).slice(0, 10);
    const offered = colourings(lead).some(([key]) => key === colour);
    const usual = lead.label.some((label) => label >= 0) ? "label" : "category";
    this.mode = checked("colour", colour, offered) ? colour : usual;
    if (lead.span) this.mode = lead.hasTruth ? "truth" : "category";
    const [scale, x, y] = checked("zoom", zoom, readNumbers(zoom, 3)) ?? [1, 0, 0];
    this.camera = { x, y, zoom: clamp(scale, 0.5, 200) };
    this.turn = checked("turn", turn, readNumbers(turn, 2)) ?? FIRST_TURN;
    const [panel, bits] = (lasso ?? "").split(".");
    const run = this.runs[Number(panel)] ?? lead;
    this.select(run, checked("lasso", lasso, readPoints(bits ?? "", run.size)) ?? []);
    this.marked = !lead.span && checked("point", point, lead.images.includes(point)) ? point : null;
    this.fault.hidden = !faults.length;
    if (faults.length)
      this.fault.textContent = `The address asks for ${faults.join(" and ")}, which is not on offer here.`;
  }

  /** `time` counts stops, fractions included. */
  get epoch() {
    const low = Math.floor(this.time);
    return this.stops[low] + (this.time - low) * ((this.stops[low + 1] ?? 0) - this.stops[low]);
  }

  build(lead) {
    const last = this.stops.length - 1;
    this.playButton = button("▶ Play", "Play", () => this.toggle());
    this.playButton.className = "play";
    this.slider = el("input", { type: "range", min: 0, max: last, step: "any", "aria-label": "Epoch" });
    this.slider.oninput = () => this.go(Number(this.slider.value), true);
    this.slider.onchange = () => this.go(Math.round(this.slider.valueAsNumber));
    this.clock = el("output", { className: "clock" });
    const step = (by) => this.go(clamp(Math.round(this.playing ? this.time : this.goal) + by, 0, last));
    const steps = [button("‹", "Previous frame", () => step(-1)), button("›", "Next frame", () => step(1))];
    this.slider.onkeydown = (event) => {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (by || event.key === " ") event.preventDefault();
      if (by) step(by);
      else if (event.key === " ") this.toggle();
    };

    const option = ([value, text]) => el("option", { value }, text);
    this.colour = el("select", { "aria-label": "Colour by" }, ...colourings(lead).map(option));
    this.colour.onchange = () => this.change({ mode: this.colour.value }, { colour: this.colour.value });
    this.focusButtons = [0, 3, 10]
      .filter((size) => size < lead.classes.length)
      .map((size) => {
        const title = size ? `Focus on ${size} classes` : "Show all classes";
        return { size, node: button(String(size || "All"), title, () => this.focusOn(lead.samples[size] ?? [])) };
      });
    const classes = lead.classes.map((name, index) => [index, name]);
    const pick = el("select", { "aria-label": "Add or remove a class" }, ...[["", "Choose…"], ...classes].map(option));
    pick.onchange = () => {
      this.toggleFocus(Number(pick.value));
      pick.value = "";
    };
    this.pictureButton = button("Thumbnails", "Draw points as thumbnails", () => {
      this.change({ showPictures: !this.showPictures }, { pictures: this.showPictures ? null : 1 });
    });
    this.toolButtons = Object.entries({ lasso: "Lasso", pan: "Pan" }).map(([tool, text]) => {
      return {
        tool,
        node: button(text, `Drag to ${tool}`, () =>
          this.change({ tool: BY_TOUCH && tool === this.tool ? null : tool }),
        ),
      };
    });
    const zoomButtons = [
      button("+", "Zoom in", () => this.zoom(1.5, 0, 0)),
      button("−", "Zoom out", () => this.zoom(1 / 1.5, 0, 0)),
      button("Fit", "Fit the whole map in view", () =>
        this.change({ camera: { x: 0, y: 0, zoom: 1 } }, { zoom: null }),
      ),
    ];

    this.maps = this.runs.map((run) => new (run.span ? SpanView : MapView)(run, this));
    this.curves = this.runs.map((run) => new RunCurves(run, this.stops));
    this.legends = this.runs.map(() => el("div", { className: "legend" }));
    this.gallery = new Gallery(this);
    const several = this.runs.length > 1;
    const panels = this.runs.map((run, at) => {
      const side = el(
        "div",
        { className: "side" },
        ...this.curves[at].charts.map(({ node }) => node),
        this.legends[at],
      );
      return el("div", { className: "panel" }, several ? el("h3", {}, run.title) : null, this.maps[at].node, side);
    });
    const group = (...children) => el("span", { className: "group" }, ...children);
    const tools = [
      group("Colour by", this.colour),
      group("Focus", ...this.focusButtons.map(({ node }) => node), pick),
      lead.hasPictures ? this.pictureButton : null,
      group(...this.toolButtons.map(({ node }) => node), ...zoomButtons),
    ];
    this.fault = el("p", { className: "fault" });
    this.node = el(
      "div",
      { className: `player ${several ? "several" : ""} ${lead.span ? "span" : ""}` },
      el("div", { className: "bar transport" }, this.playButton, ...steps, this.slider, this.clock),
      lead.span ? null : el("div", { className: "bar" }, ...tools),
      this.fault,
      el("div", { className: "panels" }, ...panels),
      this.gallery.node,
    );
  }

  toggle() {
    const last = this.stops.length - 1;
    if (this.playing) return this.go(Math.round(this.time));
    if (this.time >= last) this.time = 0;
    this.goal = last;
    this.playing = true;
    this.playedRun = readAddress().run;
    this.redraw();
  }

  /** Glide to a stop, or jump there while the slider is being dragged. */
  go(time, jump = false) {
    Object.assign(this, { goal: time, playing: false }, jump ? { time } : {});
    if (!jump) this.tell({ epoch: this.stops[time] });
    this.redraw();
  }

  zoom(factor, x, y) {
    const { camera } = this;
    const zoom = clamp(camera.zoom * factor, 0.5, 200);
    camera.x += x / camera.zoom - x / zoom;
    camera.y += y / camera.zoom - y / zoom;
    camera.zoom = zoom;
    this.tellCamera();
    this.redraw();
  }

  change(settings, parameters = {}) {
    Object.assign(this, settings);
    this.restyle();
    this.tell(parameters);
  }

  focusOn(focus) {
    this.change({ focus }, { focus: focus.join() || null });
  }

  toggleFocus(index) {
    const others = this.focus.filter((each) => each !== index);
    this.focusOn(others.length < this.focus.length ? others : [...others, index].slice(-10));
  }

  lasso(run, points) {
    this.marked = null;
    this.select(run, points);
    this.tell({
      point: null,
      lasso: points.length ? `${this.runs.indexOf(run)}.${writePoints(points, run.size)}` : null,
    });
    if (points.length) this.gallery.node.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  /** A selection is a set of image names, so it carries over to another run on the same images. */
  select(run, points) {
    this.selection = points.length ? new Set(points.map((point) => run.images[point])) : null;
    this.gallery.show(run, points);
    this.restyle();
  }

  passSelection() {
    const [lead] = this.runs;
    const points = [...lead.images.keys()].filter((point) => this.selection.has(lead.images[point]));
    this.handOn(writePoints(points, lead.size));
  }

  focusOf(run) {
    return this.looks.get(run).focus;
  }

  colouringOf(run) {
    return this.looks.get(run).colouring;
  }

  isInFocus(run, point) {
    const focus = this.focusOf(run);
    return (!focus.length || focus.includes(run.member[point])) && this.passes(point);
  }

  /** Fade the images that do not have a column's value. `only` holds the two, or is null for all images. */
  filter(only) {
    const [{ extras }] = this.runs;
    const column = extras.find(({ name }) => name === only?.[0]);
    const wanted = column?.values.indexOf(only[1]);
    this.passes = (point) => !column || column.codes[point] === wanted;
    this.filtered = column
      ? ` · only where ${only[0]} is ${only[1] || "not given"}: ${count(column.codes.filter((code) => code === wanted).length)}`
      : "";
    this.redraw();
  }

  isLit(run, point) {
    return this.selection ? this.selection.has(run.images[point]) : this.isInFocus(run, point);
  }

  /** Work out colours and legends again, after anything but the time or the camera has changed. */
  restyle() {
    const [lead] = this.runs;
    this.theme = themeOf(this.node, this.colours);
    this.looks = new Map();
    this.runs.forEach((run, at) => {
      const focus = this.focus.map((index) => run.classes.indexOf(lead.classes[index])).filter((index) => index >= 0);
      const mode = colourings(run).some(([key]) => key === this.mode) ? this.mode : "category";
      const look = { focus, colouring: colouring(run, mode, focus, this.theme) };
      this.looks.set(run, look);
      const entries = look.colouring.legend.map(({ name, colour, index }) => {
        const leadIndex = lead.classes.indexOf(run.classes[index]);
        if (leadIndex < 0 || run.span) return el("span", {}, colour ? swatch(colour) : null, name);
        return el(
          "button",
          { title: "Click to focus", onclick: () => this.toggleFocus(leadIndex) },
          swatch(colour),
          name,
        );
      });
      this.legends[at].replaceChildren(...entries);
    });
    for (const { size, node } of this.focusButtons) pressed(node, size === this.focus.length);
    for (const { tool, node } of this.toolButtons) pressed(node, tool === this.tool);
    this.node.classList.toggle("holds-swipes", this.tool !== null && !lead.span);
    this.colour.value = this.mode;
    pressed(this.pictureButton, this.showPictures);
    this.redraw();
  }

  /** Put changes in the address, once the user has settled. */
  tell(parameters) {
    if (!this.linked || !Object.keys(parameters).length) return;
    clearTimeout(this.telling);
    Object.assign(this.untold, parameters);
    const { run = "" } = readAddress();
    this.telling = setTimeout(() => {
      if (location.pathname === this.path) changeAddress(this.untold, run);
      this.untold = {};
    }, 200);
  }

  /** While playing, the address keeps up without the server, which hears of the epoch at the next pause. */
  showEpoch(now) {
    const isCurrent = location.pathname === this.path && readAddress().run === this.playedRun;
    if (!this.linked || now - this.shownAt < 400 || !isCurrent) return;
    this.shownAt = now;
    showInAddress({ epoch: this.stops[Math.round(this.time)] });
  }

  tellCamera() {
    this.tell({ zoom: writeNumbers([this.camera.zoom, this.camera.x, this.camera.y]) });
  }

  redraw() {
    this.request ??= requestAnimationFrame((now) => this.tick(now));
  }

  tick(now) {
    this.request = null;
    const seconds = Math.min(0.1, (now - (this.lastTick ?? now - 16)) / 1000);
    const speed = this.playing ? Math.max(FRAMES_PER_SECOND, this.stops.length / LONGEST_PLAY_SECONDS) : 4;
    this.time += clamp(this.goal - this.time, -speed * seconds, speed * seconds);
    const arrived = Math.abs(this.goal - this.time) < 1e-9;
    if (arrived) this.time = this.goal;
    if (arrived && this.playing) this.go(this.goal);
    this.lastTick = arrived ? null : now;

    showPlaying(this.playButton, this.playing);
    if (this.playing) this.showEpoch(now);
    this.slider.valueAsNumber = this.time;
    this.clock.textContent = `Epoch ${Number(this.stops[Math.round(this.time)].toFixed(2))} of ${this.stops.at(-1)}`;
    for (const part of [...this.maps, this.gallery]) part.draw();
    const allRows = this.curves.flatMap(({ rows }) => rows);
    for (const [at, curves] of this.curves.entries())
      curves.draw(this.runs[at].locate(this.epoch).frame, allRows, this.theme);
    if (!arrived) this.redraw();
  }

  close() {
    cancelAnimationFrame(this.request);
    clearTimeout(this.telling);
    removeEventListener("popstate", this.follow);
    this.resizes.disconnect();
    for (const run of this.runs) run.release();
    this.node.remove();
  }
}

/** Streamlit calls this again on every rerun. The player stays unless its runs change. */
export function mountPlayer({ data, parentElement, setTriggerValue = null }) {
  const [view, bytes] = readHeader(data instanceof Uint8Array ? data : new Uint8Array(data));
  if (parentElement.player?.id !== view.id) {
    parentElement.player?.close();
    parentElement.player = new Player(bytes, view);
    if (view.reviews) parentElement.player.handOn = (points) => setTriggerValue("lasso", points);
    parentElement.append(parentElement.player.node);
    parentElement.player.follow();
  }
  parentElement.player.filter(view.only);
  return () => {
    parentElement.player?.close();
    parentElement.player = null;
  };
}
