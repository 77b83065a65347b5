// The lesson, one step at a time, in the app and in its own file alike. Its words are in lesson.md.

import { button, el, select, toggle } from "../shared/dom.js";
import { listenToKeys } from "../shared/keys.js";
import { FIGURES } from "./figures.js";

export class Lesson {
  /** In the app, steps link to its pages. In a file, the lab comes after the last step. */
  constructor({ steps, photos }, address, inApp) {
    this.photos = photos;
    this.address = address;
    this.inApp = inApp;
    this.views = [];
    this.steps = inApp ? steps : [...steps, THE_LAB];
    const titles = Object.fromEntries(
      this.steps.map(({ title }, at) => [at + 1, at < steps.length ? `${at + 1}. ${title}` : title]),
    );
    this.picker = select("Part", titles, "1", (number) => this.goTo(Number(number)));
    this.back = button("← Back", "Back", () => this.goTo(this.number - 1));
    this.next = Object.assign(
      button("Next →", "Next", () => this.goTo(this.number + 1)),
      { className: "play" },
    );
    this.body = el("article");
    this.onward = el("button", { type: "button", className: "play onward", onclick: () => this.goTo(this.number + 1) });
    this.node = el(
      "div",
      { className: "player lesson" },
      el("nav", { className: "bar", "aria-label": "Parts" }, this.picker, this.back, this.next),
      this.body,
      this.onward,
    );
    this.stopListening = listenToKeys((event) => {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      const isTaken =
        event.altKey ||
        event.ctrlKey ||
        event.metaKey ||
        /** @type {Element} */ (event.composedPath()[0]).matches("input, select, canvas, textarea");
      if (by && !isTaken && this.steps[this.number - 1 + by]) this.goTo(this.number + by);
    });
    this.follow();
  }

  /** A step's own parameters stay behind. */
  goTo(number) {
    if (this.inApp && number > this.steps.length) return location.assign("lab");
    const earlier = Object.keys(this.address.read()).map((name) => [name, null]);
    this.address.write({ ...Object.fromEntries(earlier), step: number }, true);
    this.follow();
    if (this.node.getBoundingClientRect().top < 60) this.node.scrollIntoView();
  }

  follow() {
    const wanted = this.address.read();
    const asked = wanted.step ?? Object.keys(wanted).find((name) => /^\d+$/.test(name)) ?? "1";
    const number = asked === "lab" ? this.steps.length : Number(asked);
    this.number = this.steps[number - 1] ? number : 1;
    const { title, text, after, label, options, page } = this.steps[this.number - 1];
    this.choice = options[Number(wanted.choice)] ? Number(wanted.choice) : 0;
    const refused = [
      ["step", asked, number === this.number],
      ["choice", wanted.choice, !wanted.choice || options[Number(wanted.choice)]],
    ].find(([, , fits]) => !fits);

    const choose = (at) => {
      this.address.write({ choice: at || null, turn: null }, true);
      this.follow();
      this.body.querySelector(".choices").querySelectorAll("button")[at].focus({ preventScroll: true });
    };
    const choices = options.map((option, at) => toggle(option.title, at === this.choice, () => choose(at)));
    const { figures, note } = options[this.choice];
    for (const view of this.views) view.close?.();
    this.views = figures.map((figure) => FIGURES[figure.kind](this, figure));
    const parts = [
      refused
        ? el(
            "p",
            { className: "fault" },
            `The address asks for ${refused[0]} '${refused[1].slice(0, 30)}', which is not on offer here.`,
          )
        : null,
      el("h2", {}, title),
      el("div", { className: "words", innerHTML: text }), // The lesson's own HTML, never a user's text.
      options.length > 1 ? el("div", { className: "bar choices" }, label, ...choices) : null,
      ...this.views.map(({ node }) => node),
      note ? el("p", { className: "note" }, note) : null,
      el("div", { className: "words after", innerHTML: after }),
      this.inApp && page ? el("a", { href: page }, "See this in a real run →") : null,
    ];
    this.body.replaceChildren(...parts.filter(Boolean));
    this.picker.querySelector("select").value = String(this.number);
    this.back.disabled = this.number === 1;
    this.next.disabled = !this.inApp && this.number === this.steps.length;
    this.next.textContent = this.number >= this.steps.length - Number(!this.inApp) ? "The lab →" : "Next →";
    this.onward.hidden = this.next.disabled;
    this.onward.textContent = `${this.steps[this.number]?.title ?? THE_LAB.title} →`;
  }

  close() {
    this.stopListening();
    for (const view of this.views) view.close?.();
  }
}

const THE_LAB = { title: "The lab", text: "", after: "", options: [{ figures: [{ kind: "lab", opening: {} }] }] };
