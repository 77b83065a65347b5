// What the lab trains on: some of the bundled photos, or points that were drawn.

import { centred, centreOf, Random, range, scaled } from "./maths.js";

const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
export const MOST_POINTS = 300;
export const BRUSHES = ["Class A", "Class B", "Class C", "Class D"];
export const KNOWN_BRUSHES = 2;

const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

/** A drawing is three letters a point: across, down, and the brush. */
export const writeDrawing = (points) =>
  points.map(([x, y, brush]) => LETTERS[Math.round(63 * x)] + LETTERS[Math.round(63 * y)] + LETTERS[brush]).join("");
export const readDrawing = (text) =>
  (text.match(/.../g) ?? []).map((point) => [63, 63, 1].map((most, at) => LETTERS.indexOf(point[at]) / most));
export const isDrawing = (text) => text.length <= 3 * MOST_POINTS && /^([\w-]{2}[A-D])*$/.test(text);

/** Each gives the place of a brush's point, which is `along` the way from 0 to 1, and how far it scatters. */
export const SHAPES = {
  Blobs: (brush) => [0.28 + 0.44 * (brush % 2), 0.28 + 0.44 * (brush >> 1), 0.085],
  Stripes: (brush, along) => [0.1 + 0.8 * along, 0.17 + 0.22 * brush, 0.02],
  Rings: (brush, along) => [
    ...[Math.cos, Math.sin].map((wave) => 0.5 + (0.03 + 0.14 * brush) * wave(2 * Math.PI * along)),
    0.012,
  ],
};

export function drawShape(name) {
  const random = new Random(0);
  const point = (brush, along) => {
    const [x, y, scatter] = SHAPES[name](brush, along);
    return [...[x, y].map((place) => Math.min(1, Math.max(0, place + scatter * random.normal()))), brush];
  };
  return writeDrawing(range(200).map((at) => point(at % 4, at / 200)));
}

/** In place of a backbone: how near a point is to each of 8 × 8 landmarks. */
function landmarkFeatures(x, y) {
  return scaled(
    range(64).map((at) => Math.exp(-((x - (at % 8) / 7) ** 2 + (y - (at >> 3) / 7) ** 2) / 0.02)),
    5,
  );
}

/** The items of the classes that take part, known ones first, with their features centred. `role` is "k" for known, "n" for novel or "o" for out. */
function chosenItems(items, names, roles) {
  const withRole = (role) =>
    range(names.length).filter((id) => roles[id] === role && items.some((item) => item.id === id));
  const ids = [...withRole("k"), ...withRole("n")];
  const own = items.filter(({ id }) => ids.includes(id));
  const centre = own.length ? centreOf(own.map(({ views }) => views[0])) : [];
  const chosen = own.map((item) => ({ ...item, views: centred(item.views, centre), truth: ids.indexOf(item.id) }));
  return {
    items: chosen,
    ids,
    classes: ids.map((id) => names[id]),
    known: withRole("k").length,
    width: ids.length <= 4 ? 3 : 16,
  };
}

export function photoInputs(photos, roles) {
  const { truth, classes, scale } = photos;
  const numbers = (photos.numbers ??= [...new Int8Array(fromBase64(photos.features).buffer)].map(
    (value) => value * scale,
  ));
  const width = numbers.length / truth.length / 2;
  const views = (row) =>
    [0, 1].map((view) => scaled(numbers.slice((2 * row + view) * width, (2 * row + view + 1) * width), 1));
  return chosenItems(
    truth.map((id, row) => ({ id, row, views: views(row) })),
    classes,
    roles,
  );
}

/** A point's second view is a little way off. */
export function drawnInputs(drawing) {
  const random = new Random(0);
  const items = readDrawing(drawing).map(([x, y, id]) => {
    return {
      id,
      views: [landmarkFeatures(x, y), landmarkFeatures(x + 0.03 * random.normal(), y + 0.03 * random.normal())],
    };
  });
  return chosenItems(
    items,
    BRUSHES,
    BRUSHES.map((_, brush) => (brush < KNOWN_BRUSHES ? "k" : "n")),
  );
}
