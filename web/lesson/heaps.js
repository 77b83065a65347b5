// A recorded run as photos that leave one heap for a heap of their own. gcd_core/export/photos.py gives their places.

import { addTo, range, squaredDistance } from "../lab/maths.js";
import { blankCanvas, button, clamp, el, setText, showPlaying } from "../shared/dom.js";
import { themeOf } from "../shared/theme.js";

const HEAP_FRAMES_PER_SECOND = 2.6;
const HEAP_REST_SECONDS = [1.2, 4];

export class Heaps {
  /** With an `address`, it keeps its frame there. With none it plays in a loop, unless the user asks for less motion. */
  constructor(data, address = null) {
    const loops = !address;
    this.address = address;
    this.data = data;
    this.loops = loops;
    this.frame = clamp(parseInt(address?.read().frame, 10) || 0, 0, data.epochs.length - 1);
    this.waited = 0;
    this.playing = loops && !matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.pictures = data.pictures.map((src) =>
      Object.assign(new Image(), { src, onload: () => (this.isStill = false) }),
    );
    this.canvas = el("canvas", {
      role: "img",
      "aria-label": "Photos of ten fruits and vegetables, which move from one mixed heap into ten sorted ones",
    });
    this.playButton = Object.assign(
      button("▶ Play", "Play", () => this.toggle()),
      { className: "play" },
    );
    this.slider = el("input", {
      type: "range",
      min: 0,
      max: data.epochs.length - 1,
      value: 0,
      "aria-label": "Training so far",
    });
    this.slider.oninput = () => Object.assign(this, { frame: Number(this.slider.value), playing: false });
    this.slider.onchange = () => this.tell();
    this.score = el("output", { className: "clock", "aria-live": "off" });
    const bar = el("div", { className: "bar" }, this.playButton, this.slider, this.score);
    this.node = el("div", { className: "player heaps" }, this.canvas, bar);
    this.tick(performance.now());
  }

  tell() {
    this.address?.write({ frame: this.frame || null });
  }

  toggle() {
    this.playing = !this.playing;
    if (this.playing && this.frame === this.data.epochs.length - 1) this.frame = 0;
  }

  /** Each photo takes the free cell of a grid that is nearest its place, so that none hides another. It prefers the one it has. */
  arrange(width, height) {
    const side = Math.floor(Math.sqrt((width * height) / (3.8 * this.pictures.length)));
    const across = Math.floor(width / side);
    const down = Math.floor(height / side);
    const cells = range(across * down).map((at) => [
      width / 2 + ((at % across) - (across - 1) / 2) * side,
      height / 2 + (Math.floor(at / across) - (down - 1) / 2) * side,
    ]);
    const place = ([x, y]) => [width / 2 + x * (width / 2 - 2.2 * side), height / 2 - y * (height / 2 - 2.2 * side)];
    let before = [];
    this.layouts = this.data.places.map((places) => {
      const free = new Set(cells);
      return (before = places.map(place).map((wanted, photo) => {
        let best = null;
        let least = Infinity;
        for (const cell of free) {
          const distance = Math.sqrt(squaredDistance(cell, wanted)) - (cell === before[photo] ? side : 0);
          if (distance < least) [best, least] = [cell, distance];
        }
        free.delete(best);
        return best;
      }));
    });
    this.side = side;
    this.size = [width, height].join();
    this.spots = this.layouts[this.frame].map((cell) => [...cell]);
    this.isStill = false;
  }

  tick(now) {
    this.request = requestAnimationFrame((time) => this.tick(time));
    const seconds = clamp((now - (this.lastTick ?? now)) / 1000, 0, 0.1);
    const last = this.data.epochs.length - 1;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.lastTick = now;
    if (!width || !height) return;
    if (this.size !== [width, height].join()) this.arrange(width, height);
    const rest = this.loops && { 0: HEAP_REST_SECONDS[0], [last]: HEAP_REST_SECONDS[1] }[this.frame];
    if (this.playing && (this.waited += seconds) > (rest || 1 / HEAP_FRAMES_PER_SECOND)) {
      this.waited = 0;
      this.frame = (this.frame + 1) % (last + 1);
      this.playing = this.loops || this.frame < last;
      this.tell();
    }
    showPlaying(this.playButton, this.playing);
    const theme = themeOf(this.node);
    if (this.isStill && this.drawn === this.frame + theme.ink) return;
    this.isStill = true;
    this.drawn = this.frame + theme.ink;
    this.draw(1 - Math.exp(-6 * seconds), theme);
  }

  draw(share, { ink, paper }) {
    const { data, frame, side, spots } = this;
    const { pen, width } = blankCanvas(this.canvas);
    this.layouts[frame].forEach((cell, photo) => {
      const spot = addTo(spots[photo], addTo([...cell], spots[photo], -1), share);
      if (squaredDistance(spot, cell) > 0.05) this.isStill = false;
      if (this.pictures[photo].naturalWidth)
        pen.drawImage(this.pictures[photo], spot[0] - side / 2, spot[1] - side / 2, side - 1, side - 1);
    });
    this.slider.valueAsNumber = frame;
    setText(this.score, data.captions[frame]);
    if (data.epochs[frame] < data.namedFrom) return;
    Object.assign(pen, { textAlign: "center", font: "600 12px sans-serif" });
    data.names.forEach((plain, id) => {
      const name = id < data.known ? plain : `★ ${plain}`;
      const own = spots.filter((_, photo) => data.truth[photo] === id);
      const [x, y] = [0, 1].map((axis) => own.map((spot) => spot[axis]).sort((a, b) => a - b)[own.length >> 1]);
      const half = pen.measureText(name).width / 2 + 5;
      const middle = clamp(x, half, width - half);
      pen.fillStyle = id < data.known ? paper : ink;
      pen.beginPath();
      pen.roundRect(middle - half, y - 9, 2 * half, 18, 9);
      pen.fill();
      pen.fillStyle = id < data.known ? ink : paper;
      pen.fillText(name, middle, y + 4);
    });
  }

  close() {
    cancelAnimationFrame(this.request);
  }
}
