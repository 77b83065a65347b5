// A vector is an array of numbers, and a matrix is an array of its rows.

export const range = (length) => Array.from({ length }, (_, at) => at);
export const blank = (width) => new Array(width).fill(-0); // Being no integer, -0 has the array hold floats from the start.
export const zeros = (rows, width) => Array.from({ length: rows }, () => blank(width));
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const mean = (values) => (values.length ? sum(values) / values.length : null);
export const norm = (vector) => Math.max(1e-12, Math.sqrt(dot(vector, vector)));
export const unit = (vector) => scaled(vector, 1 / norm(vector));
export const argmax = (values) => values.reduce((best, value, at) => (value > values[best] ? at : best), 0);

export function dot(a, b) {
  let total = 0;
  for (let at = 0; at < a.length; at++) total += a[at] * b[at];
  return total;
}

export function squaredDistance(a, b) {
  let total = 0;
  for (let at = 0; at < a.length; at++) total += (a[at] - b[at]) * (a[at] - b[at]);
  return total;
}

/** target += factor × vector */
export function addTo(target, vector, factor = 1) {
  for (let at = 0; at < target.length; at++) target[at] += factor * vector[at];
  return target;
}

export const scaled = (vector, factor) => addTo(blank(vector.length), vector, factor);

export function groupMeans(points, groups, count) {
  const means = zeros(count, points[0].length);
  const sizes = blank(count);
  for (const group of groups) sizes[group]++;
  points.forEach((point, at) => addTo(means[groups[at]], point, 1 / sizes[groups[at]]));
  return means;
}

export const centreOf = (points) =>
  groupMeans(
    points,
    points.map(() => 0),
    1,
  )[0];
export const centred = (points, centre = centreOf(points)) => points.map((point) => addTo(point.slice(), centre, -1));

/** `measure` of every two different items. */
export const pairs = (items, measure) =>
  items.flatMap((item, at) => items.slice(0, at).map((other) => measure(item, other)));

/** A simplex ETF: k unit vectors that are all equally far apart. They fill the first k - 1 of `width` dimensions. */
export function simplex(k, width) {
  const corners = zeros(k, width);
  for (let axis = 1; axis < k; axis++) {
    const step = 1 / Math.sqrt(axis * (axis + 1));
    for (let corner = 0; corner <= axis; corner++) corners[corner][axis - 1] = corner < axis ? step : -axis * step;
  }
  return corners.map(unit);
}

/** The sum of `rows`, each times its weight. */
const combined = (rows, weights) =>
  rows.reduce((total, row, at) => addTo(total, row, weights[at]), blank(rows[0].length));

/** The simplex ETF turned so that its corners lie closest to `centres`. Newton-Schulz steps make its axes orthonormal. */
export function nearestSimplex(centres) {
  const corners = simplex(centres.length, centres.length - 1);
  // The nudge gives every axis a direction, even where the centres lie in a plane.
  const nudged = simplex(centres.length, centres[0].length).map((corner, at) =>
    addTo(scaled(corner, 1e-8), centres[at]),
  );
  let axes = corners[0].map((_, axis) =>
    combined(
      nudged,
      corners.map((corner) => corner[axis] / centres.length),
    ),
  );
  for (let step = 0; step < 80; step++) {
    axes = axes.map((axis) =>
      addTo(
        scaled(axis, 1.5),
        combined(
          axes,
          axes.map((other) => dot(axis, other)),
        ),
        -0.5,
      ),
    );
  }
  return corners.map((corner) => combined(axes, corner));
}

/** Numbers that a seed determines: a counter, scrambled as in MurmurHash3's last step. */
export class Random {
  constructor(seed) {
    this.counter = Math.imul(seed + 1, 0x2c1b3c6d);
  }

  uniform() {
    let bits = (this.counter = (this.counter + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  normal() {
    return Math.sqrt(-2 * Math.log(1 - this.uniform())) * Math.cos(2 * Math.PI * this.uniform());
  }

  choice(items) {
    return items[Math.floor(this.uniform() * items.length)];
  }
}
