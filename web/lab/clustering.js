// What a clustering round needs, as in gcd_core/cluster/.

import { argmax, dot, range, squaredDistance, zeros } from "./maths.js";

/** Ward's clusters, numbered in the order of their first points. */
export function ward(points, k) {
  const parent = range(points.length);
  const root = (at) => (parent[at] === at ? at : (parent[at] = root(parent[at])));
  const merges = wardMerges(points).sort((a, b) => a.cost - b.cost);
  for (const { one, other } of merges.slice(0, Math.max(0, points.length - k))) parent[root(other)] = root(one);
  const roots = points.map((_, at) => root(at));
  const numbered = [...new Set(roots)];
  return roots.map((each) => numbered.indexOf(each));
}

/** Follow nearest neighbours until two clusters choose each other, and merge those. */
function wardMerges(points) {
  const count = points.length;
  const merges = [];
  const chain = [];
  const costs = new Float64Array(count * count);
  const sizes = new Float64Array(count).fill(1);
  for (let one = 0; one < count; one++) {
    for (let other = 0; other < one; other++) {
      costs[one * count + other] = costs[other * count + one] = squaredDistance(points[one], points[other]);
    }
  }
  while (merges.length < count - 1) {
    if (!chain.length) chain.push(sizes.findIndex(Boolean));
    const one = chain.at(-1);
    const before = chain.at(-2);
    let other = before;
    let cost = costs[one * count + before] ?? Infinity;
    for (let at = 0; at < count; at++) {
      if (costs[one * count + at] < cost && sizes[at] && at !== one) cost = costs[one * count + (other = at)];
    }
    if (other !== before) {
      chain.push(other);
      continue;
    }
    chain.length -= 2;
    merges.push({ one, other, cost });
    for (let at = 0; at < count; at++) {
      const apart =
        (sizes[one] + sizes[at]) * costs[one * count + at] + (sizes[other] + sizes[at]) * costs[other * count + at];
      costs[one * count + at] = costs[at * count + one] =
        (apart - sizes[at] * cost) / (sizes[one] + sizes[other] + sizes[at]);
    }
    [sizes[one], sizes[other]] = [sizes[one] + sizes[other], 0];
  }
  return merges;
}

export const nearestCentre = (points, centres) =>
  points.map((point) => argmax(centres.map((centre) => dot(point, centre))));

/** Mark the `share` of each cluster with the highest similarity, and at least one image of each. */
export function mostConfident(clusters, similarity, share) {
  const kept = clusters.map(() => false);
  for (const cluster of new Set(clusters)) {
    const members = range(clusters.length).filter((at) => clusters[at] === cluster);
    members.sort((a, b) => similarity[b] - similarity[a]);
    for (const at of members.slice(0, Math.max(1, Math.floor(share * members.length + 1e-9)))) kept[at] = true;
  }
  return kept;
}

/** For each of `size` ids in `from`, an id in `to`, one to one, so that most items agree. An id of -1 does not count. */
export function matchIds(from, to, size) {
  const table = zeros(size, size);
  from.forEach((id, at) => id >= 0 && to[at] >= 0 && table[id][to[at]]++);
  return bestMatch(table);
}

/** Each row's column in the matching with the greatest total. Rows join one at a time, along the chain of swaps that gains most. */
export function bestMatch(table) {
  const owner = table.map(() => -1);
  table.forEach((row, newcomer) => {
    const gain = [...row];
    const via = table.map(() => -1);
    for (let pass = 0; pass < newcomer; pass++) {
      owner.forEach((holder, left) => {
        table[holder]?.forEach((value, column) => {
          const offer = gain[left] - table[holder][left] + value;
          if (offer > gain[column]) [gain[column], via[column]] = [offer, left];
        });
      });
    }
    let column = argmax(gain.map((value, at) => (owner[at] < 0 ? value : -Infinity)));
    for (; via[column] >= 0; column = via[column]) owner[column] = owner[via[column]];
    owner[column] = newcomer;
  });
  return table.map((_, row) => owner.indexOf(row));
}
