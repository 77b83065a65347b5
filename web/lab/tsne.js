// Exact t-SNE (van der Maaten and Hinton, 2008), which follows an embedding as it changes.

import { addTo, blank, range, scaled, squaredDistance, zeros } from "./maths.js";

export const EXAGGERATED_STEPS = 60;

export class Tsne {
  constructor(size, random) {
    this.points = range(size).map(() => scaled([random.normal(), random.normal()], 1e-3));
    this.velocity = zeros(size, 2);
    this.steps = 0;
  }

  /** Work out how strongly each pair attracts, so that a point has about `perplexity` neighbours. */
  lookAt(embedding, perplexity) {
    const wanted = Math.log(Math.min(perplexity, embedding.length / 3));
    this.affinity = embedding.map((point, own) => {
      const distances = embedding.map((other) => squaredDistance(point, other));
      distances[own] = Infinity;
      const nearest = Math.min(...distances);
      const odds = blank(distances.length);
      let low = -5;
      let high = 25;
      let total = 0;
      while (high - low > 0.01) {
        const sharpness = Math.exp((low + high) / 2);
        let energy = (total = 0);
        for (let other = 0; other < odds.length; other++) {
          const cost = sharpness * (distances[other] - nearest);
          total += odds[other] = cost < 20 ? Math.exp(-cost) : 0;
          if (cost < 20) energy += odds[other] * cost;
        }
        if (Math.log(total) + energy / total > wanted) low = (low + high) / 2;
        else high = (low + high) / 2;
      }
      return scaled(odds, 1 / (2 * total * odds.length));
    });
  }

  step() {
    const { points, affinity } = this;
    const pulls = zeros(points.length, 2);
    const pushes = zeros(points.length, 2);
    let total = 0;
    for (let one = 0; one < points.length; one++) {
      for (let other = 0; other < one; other++) {
        const closeness = 1 / (1 + squaredDistance(points[one], points[other]));
        const pull = (affinity[one][other] + affinity[other][one]) * closeness;
        total += 2 * closeness;
        for (let axis = 0; axis < 2; axis++) {
          const gap = points[one][axis] - points[other][axis];
          pulls[one][axis] -= pull * gap;
          pulls[other][axis] += pull * gap;
          pushes[one][axis] += closeness * closeness * gap;
          pushes[other][axis] -= closeness * closeness * gap;
        }
      }
    }
    const [exaggeration, rate] = this.steps++ < EXAGGERATED_STEPS ? [4, points.length / 4] : [1, points.length];
    this.velocity = this.velocity.map((before, at) =>
      addTo(addTo(scaled(before, 0.8), pulls[at], rate * exaggeration), pushes[at], rate / total),
    );
    this.points = points.map((point, at) => addTo(point.slice(), this.velocity[at]));
  }
}
