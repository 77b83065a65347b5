// The lab: its controls, and the clock that shows the frames as they come.

const STEPS_PER_SECOND = 12;
const TURNS_PER_SECOND = 0.04;

class Lab {
  constructor(data, setStateValue) {
    Object.assign(this, data, { turn: FIRST_TURN, spins: true, way: 1 });
    this.feed = new Feed((request) => setStateValue("request", request), (reply) => this.replied(reply));
    this.node = el("div", { className: "player lab" });
    this.follow = () => this.open(readAddress());
    addEventListener("popstate", this.follow);
    this.follow();
    if (data.reply.saved) this.replied(data.reply); // Streamlit may mount the lab anew during a long request.
    this.tick(performance.now());
  }

  get bench() {
    return this.benches[this.script.setup] ?? this.benches.sphere;
  }

  get images() {
    return this.feed.images[this.script.setup];
  }

  get epoch() {
    return (this.frame?.step ?? 0) / this.bench.perEpoch;
  }

  open({ at, experiment, guess, ...parameters }) {
    this.script = new Script(parameters);
    this.trial = Object.hasOwn(this.experiments, experiment) ? experiment : null;
    this.guess = ["0", "1", "2"].includes(guess) ? Number(guess) : null;
    this.begin(clamp(parseInt(at) || 0, 0, this.epochs * this.bench.perEpoch));
    if (experiment && !this.trial) this.fail(`The address asks for the experiment '${experiment}', which is not on offer.`);
  }

  /** Build the page anew, and wait at a step. */
  begin(step = 0) {
    Object.assign(this, { playing: false, until: step, frame: null, before: null, stopped: false });
    this.feed.restart(step);
    this.build();
  }

  /** Start again with changed settings. */
  restart(change, playing = false) {
    this.script.rewind();
    change();
    this.begin();
    if (playing) this.play();
    this.tell();
  }

  build() {
    const { script } = this;
    this.playButton = button("▶ Play", "Play", () => (this.playing ? this.pause() : this.play()));
    this.playButton.className = "play";
    this.clock = el("output", { className: "clock" }, "Starting the trainer…");
    const setups = Object.entries(this.benches).map(([setup, { title }]) => {
      return this.toggle(title, setup === script.setup, () => {
        this.restart(() => Object.assign(this, { script: new Script({ setup }), trial: null }));
      });
    });
    const pair = this.toggle("Side by side", script.sides > 1, () => {
      this.trial = null;
      this.restart(() => script.startWith(Array(3 - script.sides).fill(script.valuesOf(0))));
    });
    const trials = Object.entries(this.experiments).map(([name, { title }]) => {
      return this.toggle(title, name === this.trial, () => this.restart(() => this.prepare(name === this.trial ? null : name)));
    });
    this.card = el("div", { className: "card", hidden: !this.trial });
    this.cardShows = null;
    this.message = el("p", { className: "fault", hidden: true });
    this.legend = el("div", { className: "legend" });
    this.stages = (script.sides > 1 ? [0, 1] : [0]).map((side) => new Stage(this, side));
    const group = (...children) => el("span", { className: "group" }, ...children);
    const transport = [
      button("Step", "Take one step", () => this.pause(1)),
      button("Reset", "Start again with these settings", () => this.restart(() => {})),
      button("New seed", "Start again from another seed", () => this.restart(() => script.seed++, this.guess !== null)),
    ];
    this.node.classList.toggle("several", script.sides > 1);
    this.node.replaceChildren(
      el("div", { className: "bar" }, group(...setups), pair),
      el("div", { className: "bar" }, group("Experiments", ...trials)),
      this.card,
      this.message,
      el("div", { className: "bar" }, group(this.playButton, ...transport), this.clock),
      el("div", { className: "panels" }, ...this.stages.map((stage) => this.panel(stage))),
      this.legend,
      el("p", { className: "heading" }, `${this.bench.caption} Old is accuracy on the known classes, and New on the novel ones.`),
    );
  }

  panel(stage) {
    const { side } = stage;
    const values = this.script.valuesOf(side);
    const controls = Object.entries(this.bench.controls).map(([name, control]) => {
      return this.control(control, values[name] ?? control.default, (value) => this.steer(side, name, value));
    });
    const save = this.maySave ? button("Save as a run", "Save as a run", () => this.save(side)) : null;
    return el(
      "div",
      { className: "panel" },
      el("div", { className: "picture" }, stage.picture, stage.roundNote),
      el("div", { className: "scores" }, ...stage.charts.map(({ node }) => node)),
      el("div", { className: "controls" }, ...controls, save),
    );
  }

  control({ title, meaning, values }, value, onChange) {
    if (values.length === 2) {
      const box = el("input", { type: "checkbox", checked: value > 0, onchange: () => onChange(Number(box.checked)) });
      return el("label", { className: "switch", title: meaning }, box, title);
    }
    const written = (number) => (title.startsWith("T,") && number === this.epochs ? "once" : number);
    const shown = el("b", {}, written(value));
    const slider = el("input", { type: "range", min: 0, max: values.length - 1, value: values.indexOf(value), "aria-label": title });
    slider.oninput = () => (shown.textContent = written(values[slider.value]));
    slider.onchange = () => onChange(values[slider.value]);
    return el("label", { title: meaning }, el("span", {}, title, shown), slider);
  }

  toggle(title, on, onclick) {
    const node = button(title, title, onclick);
    pressed(node, on);
    return node;
  }

  prepare(name) {
    Object.assign(this, { trial: name, guess: null });
    if (!name) return;
    const { setup, seed, first, second } = this.experiments[name];
    this.script = new Script({ setup, seed });
    this.script.startWith([first, second]);
  }

  /** An experiment's question is no longer the one on screen if a setting changes before its answer. */
  steer(side, name, value) {
    const step = this.feed.front;
    if (this.trial && step < this.bench.trial * this.bench.perEpoch) [this.trial, this.card.hidden] = [null, true];
    this.script.set(step, side, name, value);
    this.feed.changed();
    this.until = Math.max(this.until, step);
    this.tell();
  }

  play() {
    const { perEpoch, trial } = this.bench;
    const ends = this.trial && this.epoch < trial ? trial : this.epochs;
    if (this.epoch >= this.epochs) return this.restart(() => {}, true);
    Object.assign(this, { playing: true, stopped: false, until: ends * perEpoch });
    this.message.hidden = true;
  }

  pause(steps = 0) {
    const from = this.playing ? (this.frame?.step ?? 0) : this.until;
    Object.assign(this, { playing: false, stopped: false, until: Math.min(from + steps, this.epochs * this.bench.perEpoch) });
    this.tell();
  }

  save(side) {
    if (this.saving) return;
    this.pause();
    this.saving = { side };
    this.say("Saving the run: drawing a map of each epoch…");
  }

  replied({ error, saved }) {
    if (this.saving?.asked) this.saving = null;
    if (error) this.fail(error);
    if (!saved) return;
    const link = el("a", { href: `evolution?${new URLSearchParams({ run: saved, colour: "truth" })}` }, "Open it");
    this.say(`Saved as ${saved}. `, link);
  }

  fail(text) {
    const step = this.frame?.step ?? this.until;
    Object.assign(this, { playing: false, stopped: true, until: step });
    this.feed.restart(step);
    const over = button("Start over", "Start over", () => (this.open({}), this.tell()));
    this.say(`${text} `, over);
    if (!this.frame) this.clock.textContent = "";
  }

  say(...parts) {
    this.message.hidden = false;
    this.message.replaceChildren(...parts);
  }

  /** A change that the trainer made ahead of the picture is part of the view, so the step is at least that one. */
  tell() {
    const at = Math.max(this.playing ? (this.frame?.step ?? 0) : this.until, ...this.script.changes.map(([step]) => step));
    changeAddress({ ...this.script.parameters, at: at || null, experiment: this.trial, guess: this.trial && this.guess });
  }

  tick(now) {
    this.request = requestAnimationFrame((time) => this.tick(time));
    const { feed } = this;
    const seconds = Math.min(0.25, (now - (this.lastTick ?? now)) / 1000);
    this.lastTick = now;
    if (this.saving && !this.saving.asked && !feed.asked) {
      feed.ask({ script: { ...this.script }, step: feed.front, count: 1, side: this.saving.side });
      this.saving.asked = true;
    }
    if (!this.stopped) feed.fill(this.script, this.until);
    this.way += seconds * STEPS_PER_SECOND * (this.playing ? 1 : 2);
    while (this.way >= 1 && feed.frames[0]?.step <= this.until) {
      [this.before, this.frame] = [this.frame ?? feed.frames[0], feed.frames.shift()];
      this.way -= 1;
    }
    this.way = Math.min(1, this.way);
    if (this.playing && this.frame?.step >= this.until) this.pause();
    if (!this.stages.some((stage) => stage.pointer || stage.drag)) {
      this.turn = [this.turn[0] + 2 * Math.PI * TURNS_PER_SECOND * seconds, this.turn[1]];
    }
    this.draw(now);
  }

  draw(now) {
    const action = this.playing ? "Pause" : "Play";
    if (this.playButton.title !== action) {
      Object.assign(this.playButton, { textContent: `${this.playing ? "❚❚" : "▶"} ${action}`, title: action, ariaLabel: action });
    }
    if (this.trial) this.drawCard();
    const { frame, before } = this;
    const isStill = this.way === 1 && this.drawn === frame && !this.stages.some((stage) => stage.pointer || !stage.tip.hidden);
    if (!frame || !this.node.offsetWidth || now - (this.drawnAt ?? 0) < (isStill && this.script.setup !== "sphere" ? 500 : 30)) return;
    Object.assign(this, { drawnAt: now, drawn: this.way === 1 && frame });
    this.clock.textContent = `Epoch ${this.epoch.toFixed(1)} · step ${frame.step} · seed ${this.script.seed}`;
    for (const stage of this.stages) stage.draw(before.sides[stage.side], frame.sides[stage.side], this.way, now);
    if (this.legend.firstChild) return;
    const { classes, known } = this.images;
    const entries = classes.map((name, at) => el("span", {}, swatch(this.colours.palette[at]), at < known ? name : `${name} (novel)`));
    const marks = ["● pulled: in its cluster's top α", "○ left alone", "◇ prototype", "2→0: SCM renumbered cluster 2 as 0"];
    this.legend.append(...entries, el("span", { className: "marks" }, marks.join("   ")));
  }

  drawCard() {
    const { trial } = this.bench;
    const ends = this.epoch >= trial && this.script.sides > 1 ? this.feed.history.map((rows) => rows[trial]) : null;
    const shows = [this.guess, Boolean(ends)].join();
    if (shows === this.cardShows) return;
    this.cardShows = shows;
    const onGuess = (guess) => this.restart(() => (this.guess = guess), true);
    this.card.replaceChildren(...experimentCard(this.experiments[this.trial], this.guess, ends, onGuess));
  }

  update({ reply }) {
    this.feed.receive(reply);
  }

  close() {
    cancelAnimationFrame(this.request);
    this.feed.forget();
    removeEventListener("popstate", this.follow);
    this.node.remove();
  }
}

export default (component) => keeping(Lab, component);
