// One of the trainings on screen. It follows the script, and here alone its result meets the truth.

import { matchIds } from "./clustering.js";
import {
  centred,
  centreOf,
  dot,
  groupMeans,
  mean,
  norm,
  pairs,
  Random,
  range,
  scaled,
  squaredDistance,
  unit,
} from "./maths.js";
import { BATCH, Classifier, drawBatch, HIDDEN, NCGCD } from "./methods.js";
import { EXAGGERATED_STEPS, Tsne } from "./tsne.js";

/** The learning rates are low, so that there is time to watch. */
const RATES = { 3: 0.002, 16: 0.02 };
const MAP_STEPS = 4;

/** NC1 as gcd_core/evaluate/measures.py has it, and how the classes' means lie to each other. */
function geometryOf(points, truth, classes) {
  const means = groupMeans(points, truth, classes);
  const spreads = groupMeans(
    points.map((point, at) => [squaredDistance(point, means[truth[at]])]),
    truth,
    classes,
  );
  const spokes = centred(means);
  const between = Math.max(1e-12, mean(spokes.map((spoke) => dot(spoke, spoke))));
  const angles = pairs(spokes.map(unit), (a, b) => (Math.acos(Math.max(-1, Math.min(1, dot(a, b)))) * 180) / Math.PI);
  const gaps = pairs(means, (a, b) => Math.sqrt(squaredDistance(a, b)));
  return {
    nc1: mean(spreads.map(([spread]) => spread)) / between,
    narrowest: Math.min(...angles),
    widest: Math.max(...angles),
    lastTwo: angles.at(-1),
    gapRatio: Math.max(...gaps) / Math.max(1e-12, Math.min(...gaps)),
    centre: centreOf(means),
    radius: Math.sqrt(between),
  };
}

export const stepsPerEpoch = ({ items }) => Math.max(6, Math.floor(items.length / BATCH));

export class Side {
  constructor(script, number) {
    const { items, classes, width } = script.inputs;
    this.script = script;
    this.number = number;
    this.step = 0;
    this.values = script.valuesOf(number, 0);
    this.random = new Random(script.seed);
    this.history = [];
    this.churn = {};
    const seen = classes.map(() => 0);
    const ranked = items.map((item) => ({ ...item, rank: seen[item.truth]++ }));
    this.items = ranked.filter(
      ({ truth, rank }) => truth < classes.length - 2 || rank < (this.values.rare ?? Infinity),
    );
    this.sizes = seen;
    this.truth = this.items.map(({ truth }) => truth);
    this.perEpoch = stepsPerEpoch(script.inputs);
    const views = this.items.map((item) => item.views);
    this.isPlain = script.method === "plain";
    this.method = this.isPlain
      ? new Classifier(views, this.truth, width, this.random)
      : new NCGCD(views, this.labels(), width, { ...this.values, rate: RATES[width] }, this.random);
    this.score();
    this.keepEpoch();
    this.prepare();
    this.before = this.frame;
    this.applied = script.changes.filter(({ step }) => !step);
  }

  labels() {
    const { known } = this.script.inputs;
    return this.items.map(({ truth, rank }) =>
      truth < known && rank < Math.min(this.values.labels, this.sizes[truth] - 1) ? truth : -1,
    );
  }

  advance() {
    this.method.step(this.frame.batch);
    if (++this.step % this.perEpoch === 0) {
      this.method.endEpoch(this.step / this.perEpoch);
      this.score();
      this.keepEpoch();
    }
    this.before = this.frame;
    this.prepare();
    this.applyChanges();
  }

  /** Make the changes that the script has for this step, one by one. */
  applyChanges() {
    for (const change of this.script.changes) {
      if (change.side !== this.number || change.step !== this.step || this.applied.includes(change)) continue;
      this.applied.push(change);
      this.values = { ...this.values, [change.name]: change.value };
      if (!this.isPlain) this.method.steer(this.labels(), this.values);
      if (["map", "perplexity"].includes(change.name)) this.tsne = null;
      this.score();
      this.prepare(this.frame.batch);
    }
  }

  /** Accuracy is as the papers report it: one matching of categories to classes, over the unlabelled images. */
  score() {
    const { method, truth, script } = this;
    this.predicted = method.predict();
    const scored = range(truth.length).filter((id) => this.isPlain || method.labels[id] < 0);
    const size = Math.max(script.inputs.classes.length, this.values.k ?? 0);
    const classOf = this.isPlain
      ? range(size)
      : matchIds(
          scored.map((id) => this.predicted[id]),
          scored.map((id) => truth[id]),
          size,
        );
    this.takenFor = this.predicted.map((category) => classOf[category]);
    const share = (counts) => mean(scored.filter(counts).map((id) => this.takenFor[id] === truth[id]));
    const isKnown = (id) => truth[id] < script.inputs.known;
    if (method.round && method.round.churn !== null) this.churn[method.round.number] = method.round.churn;
    this.accuracy = {
      all: share(() => true),
      old: share(isKnown),
      new: share((id) => !isKnown(id)),
      churn: mean(Object.values(this.churn)) ?? 0,
    };
  }

  keepEpoch() {
    const { embedding, prototypes, round, labels } = this.method;
    this.history.push({
      epoch: this.step / this.perEpoch,
      embedding,
      prototypes,
      round,
      labels,
      predicted: this.predicted,
    });
  }

  /** The frame that shows this step, with the batch that the next one will take. */
  prepare(batch = drawBatch(this.method.labels, this.random)) {
    const { embedding, prototypes, round, labels } = this.method;
    const classes = this.script.inputs.classes.length;
    const geometry = geometryOf(embedding, this.truth, classes);
    const scores = { ...this.accuracy, ...geometry };
    // A classifier's embedding has no set length or centre, so it is fitted into the sphere.
    const points = this.isPlain
      ? centred(embedding, geometry.centre).map((point) => scaled(point, 0.85 / geometry.radius))
      : embedding;
    this.frame = {
      points,
      corners: prototypes ?? groupMeans(points, this.truth, classes),
      round,
      labels,
      batch,
      scores,
      takenFor: this.takenFor,
    };
    if (this.values.map) {
      this.frame.map = this.mapOf(points);
      const onMap = geometryOf(this.frame.map, this.truth, classes);
      Object.assign(scores, { mapNc1: onMap.nc1, mapGapRatio: onMap.gapRatio });
    }
    if (this.step % this.perEpoch === 0) this.history.at(-1).scores = scores;
  }

  mapOf(points) {
    if (!this.tsne || this.step % (2 * this.perEpoch) === 0) {
      (this.tsne ??= new Tsne(points.length, new Random(this.script.seed))).lookAt(points, this.values.perplexity);
    }
    for (const _ of range(this.tsne.steps ? MAP_STEPS : EXAGGERATED_STEPS + 40)) this.tsne.step();
    const map = centred(this.tsne.points);
    const reach = Math.max(...map.map(norm));
    return map.map((point) => scaled(point, 1 / reach));
  }

  /** What gcd_core/workflows/lab.py saves. A run has one K and one set of labels, so it starts after the last change to either. */
  recording() {
    const since = Math.max(
      0,
      ...this.applied.filter(({ name }) => ["k", "labels"].includes(name)).map(({ step }) => step),
    );
    const epochs = this.history.filter(({ epoch }) => epoch * this.perEpoch > since || !since);
    if (!epochs.at(-1)?.epoch) return null;
    const inBytes = (rows) =>
      btoa(
        rows.map((row) => String.fromCharCode(...Array.from(row, (value) => Math.round(127 * value) & 255))).join(""),
      );
    const { settings, labels } = this.method;
    return {
      classes: this.script.inputs.classes,
      truth: this.truth,
      labels,
      rows: this.script.setup === "draw" ? null : this.items.map(({ row }) => row),
      settings: {
        ...settings,
        ...this.script.valuesOf(this.number, since),
        head_only_lr: settings.rate,
        seed: this.script.seed,
        hidden: HIDDEN,
        batch_size: BATCH,
      },
      changes: this.applied
        .filter(({ step, side }) => step && side === this.number)
        .map(({ step, name, value }) => {
          return [step / this.perEpoch, name, this.script.valuesOf(this.number, step - 1)[name], value];
        }),
      prototypes: this.method.prototypes,
      epochs: epochs.map(({ epoch, embedding, predicted, round }, at) => {
        return {
          epoch,
          embedding: inBytes(embedding),
          predicted,
          round: round === epochs[at - 1]?.round ? null : round,
        };
      }),
    };
  }
}
