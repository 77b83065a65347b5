// Images with what is known of them: the hover card, and the gallery that a lasso opens.

import { button, count, el } from "../shared/dom.js";

const GALLERY_PAGE = 60;

function verdict(run, point, frame) {
  const mark =
    new Map([
      [true, "✓ "],
      [false, "✗ "],
    ]).get(run.isRight(frame, point)) ?? "";
  return mark + run.categoryName(frame, run.categoryAt(frame, point));
}

export function describeImage(run, point, frame) {
  const lines = [run.label[point] >= 0 ? `Label: ${run.categories[run.label[point]]}` : "No label given"];
  if (run.label[point] < 0) lines.push(`Predicted: ${verdict(run, point, frame)}`);
  if (run.isRight(frame, point) !== null) lines.push(`True class: ${run.classes[run.member[point]]}`);
  for (const { name, values, codes } of run.extras.slice(0, 3)) lines.push(`${name}: ${values[codes[point]]}`);
  const text = el("div", {}, el("b", {}, run.images[point]), ...lines.map((line) => el("div", {}, line)));
  return run.hasPictures ? [el("img", { src: run.picture(point).src, alt: "" }), text] : [text];
}

export class Gallery {
  constructor(player) {
    this.player = player;
    this.node = el("div", { className: "gallery", hidden: true });
    this.captions = [];
  }

  show(run, points, most = GALLERY_PAGE) {
    this.run = run;
    this.points = points;
    this.frame = -1;
    this.node.hidden = !points.length;
    this.captions = points.slice(0, most).map(() => el("figcaption"));
    const tiles = this.captions.map((caption, at) => {
      const name = run.images[points[at]];
      const picture = run.hasPictures ? el("img", { src: run.picture(points[at]).src, alt: name }) : el("b", {}, name);
      return el("figure", { title: name, "data-run": run.id, "data-image": name }, picture, caption);
    });
    const heading = `${count(points.length)} images selected, ${count(tiles.length)} shown. Play to follow them.`;
    const more = button("Show more", "Show more images", () => this.show(run, points, most + 2 * GALLERY_PAGE));
    const clear = button("Clear", "Clear the selection", () => this.player.lasso(run, []));
    const pass = () => this.player.passSelection();
    const review = this.player.handOn ? button("Name or export", "Name or export these images", pass) : null;
    this.node.replaceChildren(
      el("div", { className: "bar" }, el("span", {}, heading), most < points.length ? more : null, review, clear),
      el("div", { className: "tiles", tabIndex: 0 }, ...tiles),
    );
    this.draw();
  }

  draw() {
    const frame = this.captions.length ? this.run.locate(this.player.epoch).frame : this.frame;
    if (frame === this.frame) return;
    this.frame = frame;
    this.captions.forEach((caption, at) => {
      caption.textContent = verdict(this.run, this.points[at], frame);
      caption.parentElement.dataset.epoch = this.run.epochs[frame];
    });
  }
}
