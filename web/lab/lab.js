// The lab: its controls, and the clock by which it trains.

import { readNumbers, writeNumbers } from "../shared/address.js";
import {
  button,
  clamp,
  clickedOnce,
  el,
  focusedNear,
  pressed,
  select,
  setText,
  showPlaying,
  swatch,
  toggle,
} from "../shared/dom.js";
import { FIRST_TURN } from "../shared/drawing.js";
import { themeOf } from "../shared/theme.js";
import { Diagram } from "./diagram.js";
import { EXPERIMENTS, experimentCard } from "./experiments.js";
import { range, sum } from "./maths.js";
import { Pad, photoPicker } from "./pickers.js";
import { EPOCHS, METHODS, MOST_CHANGES, RESTARTING, Script, SETUPS, Unusable } from "./script.js";
import { Side, stepsPerEpoch } from "./side.js";
import { Stage } from "./stage.js";

const STEPS_PER_SECOND = 15;
const SECONDS_PER_PHASE = 1.8;
const TURNS_PER_SECOND = 0.03;
const CATCH_UP_MS = 40;
const PARTS = [
  "experiments",
  "data",
  "method",
  "sides",
  "seed",
  "slow",
  "diagram",
  "curves",
  "notes",
  "settings",
  "save",
];
const SETTINGS = ["alpha", "beta", "T", "k", "labels", "scm", "blind", "rare", "map", "perplexity"];

export class Lab {
  /** `opening` has the parameters for what the `address` does not say. `save` stores a recording as a run, and gives its name. */
  constructor(photos, address, { opening = {}, save = null } = {}) {
    this.photos = photos;
    this.address = address;
    /** @type {Record<string, string>} */
    this.opening = opening;
    this.saveRun = save;
    this.turn = FIRST_TURN;
    this.pen = { brush: 0, cursor: [0.5, 0.5] };
    this.wasTurned = matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.node = el("div", { className: "player lab" });
    this.follow();
    this.tick(performance.now());
  }

  get experiment() {
    return EXPERIMENTS[this.trial];
  }

  get step() {
    return this.sides[0]?.step ?? 0;
  }

  stepAt(epoch) {
    return epoch * (this.sides[0]?.perEpoch ?? 0);
  }

  /** Show what the address describes. If it cannot be shown, say why, and show the usual lab. */
  follow() {
    const wanted = { ...this.opening, ...this.address.read() };
    this.hidden = (wanted.hide ?? "").split(",").filter(Boolean);
    try {
      this.open(wanted);
      const unknown = this.hidden.find((name) => ![...PARTS, ...SETTINGS].includes(name));
      if (unknown)
        this.say(
          `The address hides '${unknown.slice(0, 30)}', which the lab does not have. It can hide: ${[...PARTS, ...SETTINGS].join(", ")}.`,
        );
    } catch (error) {
      if (!(error instanceof Unusable)) throw error;
      this.open(this.opening);
      this.say(`${error.message} This is the lab as it starts.`);
    }
  }

  open(wanted) {
    const { at, experiment = "none", guess, slow, altered, turn, ...parameters } = wanted;
    this.isAltered = altered === "1";
    if (readNumbers(turn, 2)) {
      this.turn = readNumbers(turn, 2);
      this.wasTurned = true;
    }
    if (experiment !== "none" && !Object.hasOwn(EXPERIMENTS, experiment)) {
      throw new Unusable(
        `The address asks for the experiment '${experiment.slice(0, 30)}', which is not on offer here.`,
      );
    }
    const own = EXPERIMENTS[experiment];
    const script = new Script(
      this.photos,
      own ? { seed: own.seed, ...parameters, setup: own.setup, method: own.method } : parameters,
    );
    if (own && !this.isAltered) {
      const afterwards = script.changes.filter(({ step }) => step >= own.epochs * stepsPerEpoch(script.inputs));
      script.startWith(own.sides);
      script.changes.push(...afterwards);
    }
    this.script = script;
    this.trial = experiment;
    this.isSlow = slow === "1";
    this.guess = own?.answers[guess] && /^\d$/.test(guess) ? Number(guess) : null;
    this.begin(parseInt(at, 10) || 0);
  }

  /** Start the training anew, and catch up with a step. */
  begin(step = 0) {
    this.sides = this.script.lack ? [] : range(this.script.sides).map((number) => new Side(this.script, number));
    this.playing = false;
    this.behind = clamp(step, 0, this.stepAt(EPOCHS));
    this.way = 1;
    this.phases = [];
    this.roundsSeen = 0;
    this.build();
  }

  /** An experiment starts again as its question has it. Otherwise the settings stay as the controls show them. */
  restart(playing = false, keepsAlterations = false) {
    const { script } = this;
    this.isAltered &&= keepsAlterations;
    const asShown = range(script.sides).map((side) => script.changedOf(side));
    script.startWith(this.experiment && !this.isAltered ? this.experiment.sides : asShown);
    this.begin();
    if (playing) this.play();
    this.tell(true);
  }

  /** Go over to other data, another method or an experiment. Settings that are still on offer stay. */
  change(parameters, keepsSettings = true) {
    const { script } = this;
    const given = Object.entries({ ...script.parameters, set: null, slow: this.isSlow ? "1" : null, ...parameters });
    this.open(Object.fromEntries(given.filter(([, value]) => value !== null)));
    if (keepsSettings) {
      const { controls } = this.script;
      const offered = ([name, value]) =>
        name !== "k" && controls[name] && (controls[name].values ?? [0, 1]).includes(value);
      this.script.startWith(
        range(this.script.sides).map((side) =>
          Object.fromEntries(Object.entries(script.changedOf(Math.min(side, script.sides - 1))).filter(offered)),
        ),
      );
    }
    this.restart();
  }

  reseed() {
    this.script.seed++;
    this.restart(this.guess !== null);
  }

  shows(name) {
    return !this.hidden.includes(name);
  }

  build() {
    const { script } = this;
    const focused = focusedNear(this.node);
    const keyOf = (node) => node.dataset.key ?? node.getAttribute("aria-label");
    const alike = () =>
      [...this.node.querySelectorAll("button, select, input, canvas")].filter(
        (node) => focused && keyOf(node) === keyOf(focused),
      );
    const place = alike().indexOf(focused);

    const part = (name, node) => (this.shows(name) ? node : null);
    const titles = Object.fromEntries(Object.entries(EXPERIMENTS).map(([name, { title }]) => [name, title]));
    const choices = [
      part(
        "experiments",
        select("Experiment", { none: "None: free play", ...titles }, this.trial, (name) =>
          this.change({ experiment: name, seed: EXPERIMENTS[name]?.seed ?? null }, name === "none"),
        ),
      ),
      part(
        "data",
        select("Data", SETUPS, script.setup, (setup) => this.change({ setup, classes: script.roles ?? null })),
      ),
      part(
        "method",
        select("Method", METHODS, script.method, (method) => this.change({ method })),
      ),
      part(
        "sides",
        toggle("Side by side", script.sides > 1, () => this.change({ sides: 3 - script.sides })),
      ),
    ].filter(Boolean);
    this.playButton = Object.assign(
      button("▶ Play", "Play", () => (this.playing ? this.pause() : this.play())),
      { className: "play" },
    );
    this.slowButton = toggle("Slow motion", this.isSlow, () => this.setSlow(!this.isSlow));
    const transport = [
      this.playButton,
      button("Step", "Take one step", () => this.stepOnce()),
      part("slow", this.slowButton),
      button("Reset", "Reset the training", () => this.restart()),
      part(
        "seed",
        button("New seed", "Start again from a new seed", () => this.reseed()),
      ),
    ];
    this.clock = el("output", { className: "clock", "aria-live": "off" });
    this.card = el("div", { className: "card", hidden: !this.experiment });
    this.message = el("p", { className: "fault message", role: "alert", hidden: true });
    this.diagram = new Diagram(script.method);
    this.stages = this.sides.map((side) => new Stage(this, side));
    this.legend = el("div", { className: "legend" });
    this.pad =
      script.setup === "draw" && this.shows("data")
        ? new Pad(script.points, this.pen, (points) => this.change({ points }))
        : null;
    const picker =
      script.setup === "pick"
        ? part(
            "data",
            photoPicker(this.photos, script.roles, (classes) => this.change({ classes })),
          )
        : null;
    const training = script.lack
      ? [el("p", { className: "fault" }, script.lack)]
      : [
          el("div", { className: "bar" }, el("span", { className: "group" }, ...transport), this.clock),
          part("diagram", this.diagram.node),
          el("div", { className: "panels" }, ...this.stages.map((stage) => this.panel(stage))),
          this.sides.length > 1 ? this.legend : null,
          part("notes", el("p", { className: "heading" }, this.caption)),
        ];
    this.node.classList.toggle("several", script.sides > 1);
    const bench = el("div", { className: "bench" }, this.pad?.node ?? null, el("div", {}, ...training));
    this.node.replaceChildren(
      ...[
        choices.length ? el("div", { className: "bar" }, ...choices) : null,
        picker,
        this.card,
        bench,
        this.message,
      ].filter(Boolean),
    );
    this.cardShows = null;
    this.legendShows = null;
    this.drawn = null;
    if (this.experiment) this.drawCard();
    /** @type {HTMLElement} */ (alike()[place])?.focus({ preventScroll: true }); // The keyboard stays where it was.
  }

  get caption() {
    const { inputs, method } = this.script;
    const picture =
      inputs.width === 3
        ? "This is the embedding itself: it has three dimensions. Drag to turn it."
        : "The embedding has 16 dimensions, so each image is drawn towards the corners that it is nearest to.";
    if (method === "plain") return `${picture} Each line leads from the middle to the mean of a class.`;
    return `${picture} Old is accuracy on the known classes, which have some labels, and New on the novel ones, which have none.`;
  }

  panel(stage) {
    const { side } = stage;
    const values = this.script.valuesOf(side.number);
    const shown = Object.entries(this.script.controls).filter(
      ([name]) => this.shows(name) && this.shows("settings") && (name !== "perplexity" || values.map),
    );
    const controls = shown.map(([name, control]) =>
      this.control(control, values[name], (value) => this.steer(side.number, name, value)),
    );
    const maySave = this.saveRun && !side.isPlain && this.shows("save");
    return el(
      "section",
      { className: "panel" },
      el(
        "div",
        { className: "picture" },
        this.sides.length > 1 ? stage.heading : null,
        stage.picture,
        this.shows("notes") && !side.isPlain ? stage.note : null,
        this.sides.length > 1 ? null : this.legend,
      ),
      el("div", { className: "scores", hidden: !this.shows("curves") }, ...stage.charts.map(({ curve }) => curve.node)),
      el(
        "div",
        { className: "controls" },
        ...controls,
        maySave ? clickedOnce(button("Save as a run", "Save as a run", () => this.save(side))) : null,
      ),
    );
  }

  control({ title, meaning, values, words }, value, onChange) {
    if (!values) {
      const box = el("input", {
        type: "checkbox",
        "aria-label": title,
        checked: value > 0,
        onchange: () => onChange(Number(box.checked)),
      });
      return el("label", { className: "switch", title: meaning }, box, title);
    }
    const shown = el("b");
    const slider = el("input", {
      type: "range",
      min: 0,
      max: values.length - 1,
      value: values.indexOf(value),
      "aria-label": title,
    });
    slider.oninput = () =>
      (slider.ariaValueText = shown.textContent = words[values[slider.value]] ?? values[slider.value]);
    slider.onchange = () => onChange(values[slider.value]);
    slider.dispatchEvent(new Event("input"));
    return el("label", { title: meaning }, el("span", {}, title, shown), slider);
  }

  /** The experiment's name for a side, or else the settings in which the two differ. */
  headingOf({ number, values }) {
    if (this.experiment && !this.isAltered && this.script.changes.every(({ step }) => !step))
      return this.experiment.names[number];
    const differences = Object.entries(this.script.controls).filter(
      ([name]) => values[name] !== this.sides[1 - number].values[name],
    );
    const said = differences.map(([name, control]) => {
      const value = control.values ? (control.words[values[name]] ?? values[name]) : ["off", "on"][values[name]];
      return `${control.title.split(",")[0]}: ${value}`;
    });
    return said.join(" · ") || ["First side", "Second side"][number];
  }

  /** A setting that changes before an experiment has its outcome alters the experiment, which then gives no outcome. */
  steer(side, name, value) {
    const restarts = RESTARTING.includes(name) || !this.step;
    this.catchUp(Infinity);
    if (!this.script.set(restarts ? 0 : this.step, side, name, value))
      return this.say(`An address holds up to ${MOST_CHANGES} changes. Press Reset to go on.`);
    if (this.experiment && (restarts || this.step < this.stepAt(this.experiment.epochs))) {
      this.isAltered = true;
      this.guess = null;
    }
    if (restarts) return this.restart(this.playing, true);
    this.sides[side].applyChanges();
    this.phases = [];
    this.way = 1;
    this.drawn = null;
    if (name === "map") this.build();
    this.tell();
  }

  play() {
    if (this.step >= this.stepAt(EPOCHS)) return this.restart(true);
    this.playing = true;
    this.toldAt = performance.now();
    this.message.hidden = true;
  }

  pause() {
    this.playing = false;
    this.tell();
  }

  setSlow(isSlow) {
    this.isSlow = isSlow;
    this.phases = [];
    this.way = 1;
    this.drawn = null;
    pressed(this.slowButton, isSlow);
    this.tell();
  }

  stepOnce() {
    this.catchUp(Infinity);
    if (this.step < this.stepAt(EPOCHS)) this.advance();
    this.pause();
  }

  /** Go on by a step, or in slow motion by one of its phases. The last phase holds the step itself. */
  advance() {
    this.way = 0;
    this.phases.shift();
    const rounds = sum(this.sides.map(({ frame }) => frame.round?.number ?? 0));
    if (!this.phases.length) {
      const phases = this.diagram.phasesOf(rounds > this.roundsSeen);
      this.roundsSeen = rounds;
      this.phases = this.isSlow ? phases : ["pull"];
      this.lit = phases;
    }
    if (this.phases[0] !== "pull") return;
    for (const side of this.sides) side.advance();
    const ends = [EPOCHS, this.experiment?.epochs].some((epoch) => this.step === this.stepAt(epoch));
    if (ends) this.pause();
  }

  catchUp(milliseconds) {
    const until = performance.now() + milliseconds;
    while (this.step < this.behind && performance.now() < until) for (const side of this.sides) side.advance();
  }

  async save(side) {
    const recording = side.recording();
    if (this.saving) return;
    if (!recording)
      return this.say(
        "There is no whole epoch to save since the start, or since K or the labels changed. Press Play, then save again.",
      );
    this.pause();
    this.saving = true;
    this.say("Saving the run: drawing a map of each epoch…");
    const { error, saved } = await this.saveRun({ ...recording, address: location.search });
    this.saving = false;
    if (error)
      return this.say(
        `${error} Your training is as it was. `,
        button("Try again", "Try again", () => this.save(side)),
      );
    this.say(
      `Saved as ${saved}. `,
      el("a", { href: `evolution?${new URLSearchParams({ run: saved, colour: "truth" })}` }, "Open it"),
    );
  }

  say(...parts) {
    this.message.hidden = false;
    this.message.replaceChildren(
      el("span", {}, ...parts),
      button("✕", "Dismiss", () => (this.message.hidden = true)),
    );
  }

  tell(isNewEntry = false) {
    const view = {
      at: Math.max(this.step, this.behind) || null,
      guess: this.guess,
      altered: this.isAltered ? 1 : null,
      turn: this.wasTurned && this.turn !== FIRST_TURN ? writeNumbers(this.turn) : null,
      slow: this.isSlow ? 1 : this.opening.slow ? 0 : null,
    };
    const experiment = this.experiment || this.opening.experiment ? this.trial : null;
    this.toldAt = performance.now();
    this.address.write(
      { ...this.script.parameters, ...view, experiment, ...(this.experiment?.seed && { seed: this.script.seed }) },
      isNewEntry,
    );
  }

  tick(now) {
    this.request = requestAnimationFrame((time) => this.tick(time));
    const seconds = clamp((now - (this.lastTick ?? now)) / 1000, 0, 0.1);
    this.lastTick = now;
    if (!this.node.offsetWidth) return;
    this.catchUp(CATCH_UP_MS);
    this.way = Math.min(1, this.way + seconds * (this.isSlow ? 1 / SECONDS_PER_PHASE : STEPS_PER_SECOND));
    if (this.playing && this.way === 1 && this.step >= this.behind) this.advance();
    if (this.playing && now - this.toldAt > 400) this.tell(); // Safari refuses more than three changes a second.
    if (this.playing && !this.wasTurned && !this.stages.some(({ pointer }) => pointer)) {
      this.turn = [this.turn[0] + 2 * Math.PI * TURNS_PER_SECOND * seconds, this.turn[1]];
    }
    const theme = themeOf(this.node, this.photos.colours);
    this.pad?.draw(theme);
    const shows = [
      this.step,
      this.way,
      this.phases,
      this.playing,
      this.turn,
      theme.ink,
      this.node.offsetWidth,
      innerHeight,
      this.stages.map(({ pointer }) => pointer),
    ].join();
    if (this.sides.length && shows !== this.drawn) this.draw(theme);
    this.drawn = shows;
  }

  draw(theme) {
    showPlaying(this.playButton, this.playing);
    setText(
      this.clock,
      `Epoch ${(this.step / this.stepAt(1)).toFixed(1)} · step ${this.step} · seed ${this.script.seed}`,
    );
    const phase = this.isSlow ? this.phases[0] : undefined;
    this.diagram.light(phase ? [phase] : this.phases.length && (this.playing || this.way < 1) ? this.lit : []);
    for (const stage of this.stages) {
      stage.draw(phase && phase !== "pull" ? 1 : this.way, phase, theme);
      if (this.sides.length > 1) setText(stage.heading, this.headingOf(stage.side));
    }
    if (this.experiment) this.drawCard();
    if (this.legendShows !== theme.ink) this.drawLegend(theme);
    this.legendShows = theme.ink;
  }

  coloursOf({ palette }) {
    return this.script.inputs.ids.map((id, at) => palette[this.script.setup === "draw" ? id : at]);
  }

  drawLegend(theme) {
    const { inputs, method, setup } = this.script;
    const entries = inputs.classes.map((name, at) => {
      const picture =
        setup === "draw"
          ? null
          : el("img", { src: this.photos.pictures[this.photos.typical[inputs.ids[at]]], alt: "" });
      return el(
        "span",
        {},
        swatch(this.coloursOf(theme)[at]),
        picture,
        at < inputs.known || method === "plain" ? name : `${name} (novel)`,
      );
    });
    const marks = method === "plain" ? [] : ["● pulled", "○ left alone", "◇ prototype"];
    this.legend.replaceChildren(...entries, ...marks.map((mark) => el("span", { className: "heading" }, mark)));
  }

  drawCard() {
    const { experiment, guess, isAltered } = this;
    const ends =
      !isAltered && this.step >= this.stepAt(experiment.epochs)
        ? this.sides.map(({ history }) => history[experiment.epochs].scores)
        : null;
    const shows = [isAltered, Boolean(ends)].join();
    if (this.cardShows === shows) return;
    this.cardShows = shows;
    this.card.replaceChildren(...experimentCard(experiment, { guess, ends, isAltered }, (at) => this.predict(at)));
  }

  predict(guess) {
    this.guess = guess;
    this.restart(true);
    this.stages[0].picture.scrollIntoView({ block: "nearest" });
  }

  close() {
    cancelAnimationFrame(this.request);
    this.node.remove();
  }
}
