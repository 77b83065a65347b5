// What the lab trains: NC-GCD, as in gcd_core/learn/methods/ncgcd.py, and a plain classifier.
// `views` holds each image's clean features and those of an altered copy. Neither method is given any truth.

import { matchIds, mostConfident, nearestCentre, ward } from "./clustering.js";
import { crossEntropy, etfAlignment, meanShiftContrastive, supervisedContrastive } from "./losses.js";
import {
  addTo,
  argmax,
  centreOf,
  dot,
  groupMeans,
  mean,
  nearestSimplex,
  norm,
  range,
  scaled,
  unit,
  zeros,
} from "./maths.js";
import { Head, Linear } from "./network.js";

export const BATCH = 64;
export const HIDDEN = 32;

/** The papers' sampler: draws with replacement, half of them labelled on average. */
export function drawBatch(labels, random) {
  const rows = range(labels.length);
  const pools = [rows.filter((row) => labels[row] >= 0), rows.filter((row) => labels[row] < 0)].filter(
    ({ length }) => length,
  );
  return range(Math.min(BATCH, rows.length)).map(() => random.choice(random.choice(pools)));
}

export class NCGCD {
  /** The settings that the lab has no control for, under their names in docs/settings.md. */
  static fixed = {
    lambda: 0.2,
    gamma: 0.35,
    shift: 0.5,
    neighbours: 4,
    tau_supervised: 0.07,
    tau_unsupervised: 0.3,
    weight_decay: 5e-5,
  };

  constructor(views, labels, width, settings, random) {
    this.views = views;
    this.labels = labels;
    this.width = width;
    this.settings = { ...NCGCD.fixed, ...settings };
    this.head = new Head(views[0][0].length, HIDDEN, width, random);
    this.embedding = this.bank = this.embed();
    // A random head says nothing, so the first round clusters the features themselves.
    this.holdRound(settings.blind ? this.embedding : views.map(([clean]) => unit(clean)));
    this.clusters = ward(this.embedding, settings.k);
  }

  embed() {
    return this.views.map(([clean]) => unit(this.head.forward(clean).output));
  }

  /** One step on the objective (Eq. 13). Returns its terms. */
  step(ids) {
    const { lambda, beta, gamma, shift, tau_supervised, tau_unsupervised, rate, weight_decay } = this.settings;
    const { targets, kept, classPrototypes } = this.round;
    const rows = [...ids, ...ids];
    const passes = rows.map((id, row) => this.head.forward(this.views[id][row < ids.length ? 0 : 1]));
    const z = passes.map(({ output }) => unit(output));
    const slopes = zeros(rows.length, this.width);
    const labels = rows.map((id) => this.labels[id]);
    const nearby = z.map((point, row) => this.neighbourMean(point, rows[row]));
    const byCluster = rows.map((id) => (kept[id] ? targets[id] : -1));
    const byLabel = labels.map((label) => classPrototypes[label] ?? -1);
    const terms = {
      contrastive_unsupervised: meanShiftContrastive(z, nearby, shift, tau_unsupervised, 1 - lambda, slopes),
      contrastive_supervised: supervisedContrastive(z, labels, tau_supervised, lambda, slopes),
      etf_unsupervised: etfAlignment(z, this.prototypes, byCluster, beta * (1 - gamma), slopes),
      etf_supervised: etfAlignment(z, this.prototypes, byLabel, beta * gamma, slopes),
    };
    passes.forEach((pass, row) => {
      const sideways = addTo(slopes[row], z[row], -dot(slopes[row], z[row])); // Back through the scaling to length 1.
      this.head.backward(pass, scaled(sideways, 1 / norm(pass.output)));
    });
    for (const layer of this.head.layers) layer.descend(rate, weight_decay);
    this.embedding = this.embed();
    return terms;
  }

  /** Of the other images that were nearest when the last epoch ended. */
  neighbourMean(point, own) {
    const nearest = range(this.settings.neighbours).map(() => ({ similarity: -Infinity, id: -1 }));
    for (let id = 0; id < this.bank.length; id++) {
      const similarity = dot(point, this.bank[id]);
      if (similarity <= nearest[0].similarity || id === own) continue;
      nearest[0] = { similarity, id };
      nearest.sort((a, b) => a.similarity - b.similarity);
    }
    return centreOf(nearest.map(({ id }) => this.bank[id]));
  }

  endEpoch(epoch) {
    this.bank = this.embedding;
    if (epoch % this.settings.T === 0) this.holdRound(this.embedding, this.round.targets);
    else this.clusters = ward(this.embedding, this.settings.k);
  }

  /** Go on with these. Whatever acts through a round gets one at once. */
  steer(labels, settings) {
    const changed = (name) => settings[name] !== this.settings[name];
    const resized = changed("k");
    const due = ["k", "alpha", "scm", "labels"].some(changed);
    this.labels = labels;
    this.settings = { ...this.settings, ...settings };
    if (due) this.holdRound(this.embedding, resized ? null : this.round.targets);
  }

  /** Cluster the images, and give each its prototype. With no `previous` targets, the prototypes are turned to the clusters. */
  holdRound(points, previous) {
    const { k, alpha, scm } = this.settings;
    this.clusters = ward(points, k);
    const centres = groupMeans(points, this.clusters, k).map(unit);
    const clusters = nearestCentre(points, centres); // Eq. 4
    const kept = mostConfident(
      clusters,
      points.map((point, id) => dot(point, centres[clusters[id]])),
      alpha,
    ); // Eq. 5
    const permutation = scm && previous ? matchIds(clusters, previous, k) : range(k); // Eq. 9
    const targets = clusters.map((cluster) => permutation[cluster]);
    const classPrototypes = (scm ? matchIds(this.labels, targets, k) : range(k)).slice(0, Math.max(...this.labels) + 1);
    if (!previous) this.prototypes = nearestSimplex(groupMeans(this.embedding, targets, k));
    const churn = previous ? mean(targets.map((target, id) => target !== previous[id])) : null;
    this.round = {
      number: (this.round?.number ?? 0) + 1,
      clusters,
      permutation,
      targets,
      kept,
      classPrototypes,
      churn,
    };
  }

  /** The latest clustering, numbered as the prototypes are. */
  predict() {
    const numbers = matchIds(this.clusters, nearestCentre(this.embedding, this.prototypes), this.settings.k);
    return this.clusters.map((cluster) => numbers[cluster]);
  }
}

/** Cross-entropy and weight decay, with every image labelled. Nothing in it asks for any shape. */
export class Classifier {
  static fixed = { rate: 0.05, weight_decay: 0.03 };

  constructor(views, labels, width, random) {
    this.views = views;
    this.labels = labels;
    this.classes = Math.max(...labels) + 1;
    this.settings = Classifier.fixed;
    this.head = new Head(views[0][0].length, HIDDEN, width, random);
    this.prototypes = undefined;
    this.round = undefined;
    this.last = new Linear(width, this.classes, random);
    this.embedding = this.embed();
  }

  embed() {
    return this.views.map(([clean]) => this.head.forward(clean).output);
  }

  step(ids) {
    const passes = ids.map((id) => this.head.forward(this.views[id][0]));
    const labels = ids.map((id) => this.labels[id]);
    const slopes = zeros(passes.length, this.classes);
    const loss = crossEntropy(
      passes.map(({ output }) => this.last.forward(output)),
      labels,
      1,
      slopes,
    );
    passes.forEach((pass, row) => this.head.backward(pass, this.last.backward(pass.output, slopes[row])));
    for (const layer of [...this.head.layers, this.last]) layer.descend(this.settings.rate, this.settings.weight_decay);
    this.embedding = this.embed();
    return { cross_entropy: loss };
  }

  endEpoch() {}

  steer() {}

  predict() {
    return this.embedding.map((point) => argmax(this.last.forward(point)));
  }
}
