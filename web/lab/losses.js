// The losses of gcd_core/learn/losses.py. Each returns `weight` times its value, and adds its gradient to `slopes`.
// Rows are a batch's first views, and then its second ones.

import { addTo, blank, dot, norm, range, scaled, sum, unit, zeros } from "./maths.js";

const otherView = (row, rows) => (row + rows.length / 2) % rows.length;

/** Each of the `anchors` should pick its positives out of its rivals. */
function contrastive(z, anchors, isRival, isPositive, temperature, weight, slopes) {
  const share = weight / anchors.length;
  const odds = blank(z.length);
  const positive = blank(z.length);
  let loss = 0;
  for (const row of anchors) {
    let total = 0;
    let positives = 0;
    let attraction = 0;
    for (let other = 0; other < z.length; other++) {
      const logit = dot(z[row], z[other]) / temperature;
      total += odds[other] = isRival(row, other) ? Math.exp(logit) : 0;
      positives += positive[other] = isPositive(row, other) ? 1 : 0;
      attraction += positive[other] * logit;
    }
    loss += share * (Math.log(total) - attraction / positives);
    for (let other = 0; other < z.length; other++) {
      const slope = (share * (odds[other] / total - positive[other] / positives)) / temperature;
      addTo(slopes[row], z[other], slope);
      addTo(slopes[other], z[row], slope);
    }
  }
  return loss;
}

export function supervisedContrastive(z, labels, temperature, weight, slopes) {
  const anchors = range(z.length).filter((row) => labels[row] >= 0);
  const isRival = (row, other) => other !== row && labels[other] >= 0;
  const isPositive = (row, other) => other !== row && labels[other] === labels[row];
  return contrastive(z, anchors, isRival, isPositive, temperature, weight, slopes);
}

/** The views are contrasted after a step towards their neighbours. No gradient flows through their lengths. */
export function meanShiftContrastive(z, neighbourMeans, shift, temperature, weight, slopes) {
  const moved = z.map((point, row) => addTo(scaled(point, 1 - shift), neighbourMeans[row], shift));
  const isPositive = (row, other) => other === otherView(row, z);
  const isRival = (row, other) => other !== row && other !== otherView(row, z);
  const own = zeros(z.length, z[0].length);
  const loss = contrastive(moved.map(unit), range(z.length), isRival, isPositive, temperature, weight, own);
  own.forEach((slope, row) => addTo(slopes[row], slope, (1 - shift) / norm(moved[row])));
  return loss;
}

/** The mean squared distance to the target prototype, over rows that have one. */
export function etfAlignment(z, prototypes, targets, weight, slopes) {
  const rows = range(z.length).filter((row) => targets[row] >= 0);
  let loss = 0;
  for (const row of rows) {
    const miss = addTo(z[row].slice(), prototypes[targets[row]], -1);
    loss += (weight * dot(miss, miss)) / rows.length;
    addTo(slopes[row], miss, (2 * weight) / rows.length);
  }
  return loss;
}

export function crossEntropy(logits, labels, weight, slopes) {
  let loss = 0;
  logits.forEach((own, row) => {
    const top = Math.max(...own);
    const odds = own.map((logit) => Math.exp(logit - top));
    loss += (weight * (top + Math.log(sum(odds)) - own[labels[row]])) / logits.length;
    addTo(slopes[row], odds, weight / sum(odds) / logits.length);
    slopes[row][labels[row]] -= weight / logits.length;
  });
  return loss;
}
