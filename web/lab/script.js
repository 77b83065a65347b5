// All that was set in the lab, and after which step. It determines the training, and lives in the address.

import { drawnInputs, drawShape, isDrawing, photoInputs } from "./inputs.js";
import { range } from "./maths.js";

export const EPOCHS = 100;
export const MOST_CHANGES = 300;
const ALL_IMAGES = 300;
export const SETUPS = {
  sphere: "Four kinds of photo",
  ten: "All ten kinds",
  pick: "Pick the photos…",
  draw: "Draw the points…",
};
export const METHODS = { ncgcd: "NC-GCD, few labels", plain: "Plain classifier, all labels" };
const ROLES = { sphere: "ookkoonono", ten: "kkkkknnnnn" };

/** A fault in the address, in words for the user. */
export class Unusable extends Error {}

function controlsOf(method, { classes, known, width }) {
  const control = (title, meaning, values, start, words = {}) => ({ title, meaning, values, start, words });
  const ks = range(width === 3 ? 5 : 17).filter((k) => k >= Math.max(2, known));
  const own = {
    ncgcd: {
      alpha: control(
        "α, share pulled",
        "The share of each cluster, nearest its centre first, that is pulled to its prototype.",
        range(10).map((at) => (at + 1) / 10),
        0.8,
      ),
      beta: control("β, strength of pull", "The weight of the pull to the prototypes.", [0, 0.1, 0.3, 1, 3, 10, 30], 3),
      T: control("T, epochs per round", "How often the images are clustered anew.", [1, 2, 3, 5, 10, EPOCHS], 2, {
        [EPOCHS]: "once",
      }),
      k: control("K, categories", `How many prototypes. There are ${classes.length} classes.`, ks, classes.length),
      labels: control(
        "Labels per known class",
        "At least one image of a class stays unlabelled.",
        [1, 2, 5, 10, 25, 50],
        25,
      ),
      scm: control(
        "SCM, keep the numbering",
        "The Semantic Consistency Matcher renumbers each round's clusters, so that each keeps its prototype.",
      ),
      blind: control(
        "Bad first clustering",
        "Cluster the untrained head's output at the start. It starts the training again.",
      ),
    },
    plain: {
      rare: control(
        "Images in each of the last two classes",
        "It starts the training again.",
        [1, 2, 3, 5, 10, 20, ALL_IMAGES],
        ALL_IMAGES,
        { [ALL_IMAGES]: "all" },
      ),
    },
  }[method];
  if (own.scm) [own.scm.start, own.blind.start] = [1, 0];
  if (width > 3) return own;
  const map = control(
    "Show t-SNE's map of it",
    "A flat drawing that keeps neighbours together, and little else.",
    undefined,
    0,
  );
  return {
    ...own,
    map,
    perplexity: control(
      "t-SNE's neighbours (perplexity)",
      "How many neighbours it tries to keep near each point.",
      [2, 5, 15, 30, 60],
      30,
    ),
  };
}

export const RESTARTING = ["blind", "rare"];

export class Script {
  /** The parameters are the address's. */
  constructor(photos, { setup = "sphere", method = "ncgcd", classes, points, seed = 0, sides = 1, set = "" }) {
    const check = (holds, name, value) => {
      if (!holds)
        throw new Unusable(`The address asks for ${name} '${String(value).slice(0, 30)}', which is not on offer here.`);
    };
    check(Object.hasOwn(SETUPS, setup), "setup", setup);
    check(Object.hasOwn(METHODS, method), "method", method);
    check(/^\d{1,9}$/.test(String(seed)), "seed", seed);
    check(/^[12]$/.test(String(sides)), "sides", sides);
    this.setup = setup;
    this.method = method;
    this.seed = Number(seed);
    this.sides = Number(sides);
    if (setup === "draw") {
      this.points = points === "none" ? "" : (points ?? drawShape("Blobs"));
      check(isDrawing(this.points), "points", points);
      this.inputs = drawnInputs(this.points);
    } else {
      this.roles = ROLES[setup] ?? classes ?? ROLES.sphere;
      check(/^[kno]+$/.test(this.roles) && this.roles.length === photos.classes.length, "classes", classes);
      this.inputs = photoInputs(photos, this.roles);
    }
    this.controls = controlsOf(method, this.inputs);
    this.changes = set
      .split("_", MOST_CHANGES)
      .filter(Boolean)
      .map((entry) => {
        const [step, side, name, value] = entry.split("-");
        const offered =
          Object.hasOwn(this.controls, name) && (this.controls[name].values ?? [0, 1]).map(String).includes(value);
        check(offered && /^\d{1,6}$/.test(step) && /^[01]$/.test(side), "the change", entry);
        return { step: RESTARTING.includes(name) ? 0 : Number(step), side: Number(side), name, value: Number(value) };
      });
  }

  get parameters() {
    const { setup, method, seed, sides, changes } = this;
    return {
      setup,
      method: method === "ncgcd" ? null : method,
      classes: setup === "pick" ? this.roles : null,
      points: setup === "draw" && this.points !== drawShape("Blobs") ? this.points || "none" : null,
      seed: seed || null,
      sides: sides > 1 ? sides : null,
      set: changes.map(({ step, side, name, value }) => [step, side, name, value].join("-")).join("_") || null,
    };
  }

  /** Why there is nothing to train on, if so. */
  get lack() {
    const { classes, items } = this.inputs;
    if (classes.length >= 2 && items.length >= 10) return "";
    return this.setup === "draw"
      ? "Draw ten or more points, in at least two colours."
      : "Pick at least two kinds of photo.";
  }

  /** The settings that have been changed by `step`, with their latest values. */
  changedOf(side, step = Infinity) {
    const made = this.changes.filter((change) => change.side === side && change.step <= step);
    return Object.fromEntries(made.map(({ name, value }) => [name, value]));
  }

  valuesOf(side, step) {
    return {
      ...Object.fromEntries(Object.entries(this.controls).map(([name, { start }]) => [name, start])),
      ...this.changedOf(side, step),
    };
  }

  /** Returns whether there was room for it. */
  set(step, side, name, value) {
    if (!step)
      this.changes = this.changes.filter((change) => change.step || change.side !== side || change.name !== name);
    return this.changes.length < MOST_CHANGES && this.changes.push({ step, side, name, value }) > 0;
  }

  /** Make these each side's starting values, and forget every later change. */
  startWith(values) {
    this.sides = values.length;
    this.changes = values.flatMap((own, side) =>
      Object.entries(own).map(([name, value]) => ({ step: 0, side, name, value })),
    );
  }
}
