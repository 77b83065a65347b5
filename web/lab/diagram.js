// The method as a row of boxes, which light up as it steps.

import { el, setText } from "../shared/dom.js";

const PHASES = {
  ncgcd: {
    embed: ["Embed", "The head turns each image into a point. The bright ones are this step's batch."],
    cluster: ["Cluster", "Points that lie together form K clusters, without a look at any label."],
    match: ["Match", "Each cluster gets a prototype. With SCM on, it is the one that most of its images had."],
    keep: ["Keep the top α", "Only the images nearest their cluster's centre are trusted. The rest turn hollow."],
    pull: ["Pull", "The head changes a little, so that the batch's trusted images move towards their prototypes."],
  },
  plain: {
    embed: ["Embed", "The head turns each image into a point. The bright ones are this step's batch."],
    name: ["Name", "The last layer guesses each point's class."],
    pull: ["Correct", "Both change a little, so that the right class becomes likelier."],
  },
};
const EVERY_STEP = ["embed", "name", "pull"];

export class Diagram {
  constructor(method) {
    this.phases = PHASES[method];
    this.boxes = Object.entries(this.phases).map(([phase, [title, meaning]]) =>
      el("li", { title: meaning, "data-phase": phase }, title),
    );
    this.sentence = el("p", { className: "heading" });
    this.usual =
      method === "plain" ? "" : "Embed and Pull happen at every step, and the three between them every T epochs.";
    this.node = el(
      "div",
      { className: "diagram" },
      el("ol", { "aria-label": "The method" }, ...this.boxes),
      this.sentence,
    );
  }

  /** What the next step goes through. */
  phasesOf(hasRound) {
    return Object.keys(this.phases).filter((phase) => hasRound || EVERY_STEP.includes(phase));
  }

  light(phases) {
    for (const box of this.boxes) box.classList.toggle("lit", phases.includes(box.dataset.phase));
    setText(this.sentence, phases.length === 1 ? this.phases[phases[0]][1] : this.usual);
  }
}
