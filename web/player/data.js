// Reading what gcd_core/export/player.py packs.

import { clamp } from "../shared/dom.js";

/** A length, then that much JSON. Returns the value and the bytes after it. */
export function readHeader(bytes) {
  const length = new DataView(bytes.buffer, bytes.byteOffset).getUint32(0, true);
  return [JSON.parse(new TextDecoder().decode(bytes.subarray(4, 4 + length))), bytes.subarray(4 + length)];
}

export class RunData {
  constructor(header, buffer) {
    const shorts = ([offset, length]) => new Int16Array(buffer, offset, length);
    this.id = header.id;
    this.title = header.title;
    this.total = header.total;
    this.epochs = header.epochs;
    this.span = header.span;
    this.dimensions = header.dimensions;
    this.hasTruth = header.hasTruth;
    this.images = header.images;
    this.categories = header.categories;
    this.knownCategories = header.knownCategories;
    this.hasPrototype = header.hasPrototype;
    this.classes = header.classes;
    this.knownClasses = header.knownClasses;
    this.samples = header.samples;
    this.classOf = header.classOf;
    this.curves = header.curves;
    this.positions = shorts(header.positions);
    this.prototypes = shorts(header.prototypes);
    this.category = shorts(header.category);
    this.label = shorts(header.label);
    this.member = shorts(header.member);
    this.extras = header.extras.map((extra) => ({ ...extra, codes: shorts(extra.codes) }));
    this.thumbnailEnds = new Uint32Array(buffer, ...header.thumbnailEnds);
    this.thumbnails = new Uint8Array(buffer, ...header.thumbnails);
    this.size = this.images.length;
    this.hasPictures = this.thumbnailEnds.length > 0;
    this.pictures = new Map();
  }

  /** The frames on either side of an epoch, the way between them, and the nearer of the two. */
  locate(epoch) {
    const low = Math.max(
      0,
      this.epochs.findLastIndex((each) => each <= epoch),
    );
    const high = Math.min(low + 1, this.epochs.length - 1);
    const way = high > low ? clamp((epoch - this.epochs[low]) / (this.epochs[high] - this.epochs[low]), 0, 1) : 0;
    return { low, high, way, frame: way < 0.5 ? low : high };
  }

  categoryAt(frame, point) {
    return this.category[frame * this.size + point];
  }

  /** Whether the prediction is right; null for a labelled image or one without truth. */
  isRight(frame, point) {
    if (!this.hasTruth || this.label[point] >= 0 || this.member[point] < 0) return null;
    return this.classOf[frame][this.categoryAt(frame, point)] === this.member[point];
  }

  /** A category's name and, for a novel one, the true class that scoring matched it to. */
  categoryName(frame, category) {
    const name = this.categories[category];
    const matched = this.hasTruth ? this.classes[this.classOf[frame][category]] : undefined;
    return matched === undefined || matched === name ? name : `${name} (scored as ${matched})`;
  }

  picture(point) {
    if (!this.pictures.has(point)) {
      const bytes = this.thumbnails.subarray(point ? this.thumbnailEnds[point - 1] : 0, this.thumbnailEnds[point]);
      const image = new Image();
      image.src = URL.createObjectURL(new Blob([bytes], { type: "image/webp" }));
      this.pictures.set(point, image);
    }
    return this.pictures.get(point);
  }

  release() {
    for (const image of this.pictures.values()) URL.revokeObjectURL(image.src);
    this.pictures.clear();
  }
}
