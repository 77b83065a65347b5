// Questions to answer before training. Each is judged on the training on screen, whatever it shows.

import { el, toggle } from "../shared/dom.js";

export const percent = (share) => (share === null ? "none" : `${Math.round(100 * share)}%`);
export const degrees = (angle) => `${Math.round(angle)}°`;

/** Two sides that differ in one setting. They are level if `measure` differs by less than `close`. */
function contest(names, measure, words, format, close, better = 1) {
  return {
    names,
    epochs: 20,
    answers: [...names, "About the same"],
    judge([first, second]) {
      const lead = better * (first[measure] - second[measure]);
      const figures = `${words} is ${format(first[measure])} with ${names[0]}, and ${format(second[measure])} with ${names[1]}.`;
      return [Math.abs(lead) < close ? 2 : Number(lead < 0), figures];
    },
  };
}

export const EXPERIMENTS = {
  unprompted: {
    title: "Does a plain classifier collapse?",
    question:
      "This classifier only learns to name four kinds of photo. Nothing tells it where to put them. Where will the four classes end up?",
    method: "plain",
    sides: [{}],
    epochs: 40,
    answers: ["Look-alikes stay close together", "In a flat cross", "All equally far apart"],
    judge([{ narrowest, widest }]) {
      const figures = `Seen from the middle, any two classes are ${degrees(narrowest)} to ${degrees(widest)} apart. Four directions that are all equally far apart make 109°.`;
      return [widest - narrowest < 20 ? 2 : Number(narrowest > 75 && widest > 160), figures];
    },
    usual: 2,
    why: "The classifier gains by pushing classes apart, and pays a little for large weights, which are the numbers that it learns. Equal angles are the cheapest way to be sure of every answer.",
  },
  imbalance: {
    title: "Two classes are rare",
    question:
      "On the second side, the last two classes have only two photos each. What happens to the angle between those two?",
    method: "plain",
    seed: 1,
    sides: [{}, { rare: 2 }],
    epochs: 40,
    names: ["Even classes", "Two rare classes"],
    answers: ["It narrows", "It stays the same", "It widens"],
    judge([even, uneven]) {
      const change = uneven.lastTwo - even.lastTwo;
      return [
        Math.abs(change) < 10 ? 1 : change < 0 ? 0 : 2,
        `They are ${degrees(even.lastTwo)} apart with even classes, and ${degrees(uneven.lastTwo)} when rare.`,
      ];
    },
    usual: 0,
    why: "A rare class adds little to the loss, so telling two of them apart is hardly worth the weights. This is called minority collapse.",
  },
  tsne: {
    title: "What t-SNE invents",
    question:
      "Both sides show the same training: one as it is, and one flattened by t-SNE. Four classes will shrink to points that are equally far apart. What will t-SNE draw?",
    sides: [{ beta: 10 }, { beta: 10, map: 1 }],
    epochs: 30,
    names: ["The embedding", "t-SNE's map of it"],
    answers: ["Four groups, equally far apart", "Some groups closer than others", "One cloud"],
    judge([, { gapRatio, mapNc1, mapGapRatio }]) {
      const figures = `The longest gap between classes is ${gapRatio.toFixed(2)} times the shortest in the embedding, and ${mapGapRatio.toFixed(2)} times on the map.`;
      return [mapNc1 > 1 ? 2 : Number(mapGapRatio > gapRatio + 0.2), figures];
    },
    usual: 1,
    why: "t-SNE keeps neighbours together, and the gaps on its map are its own. Now lower its neighbours to 2 and play on: it invents groups too.",
  },
  "no-alignment": {
    title: "No pull",
    question: "With β = 0, nothing pulls images to the prototypes. Which side ends with the tighter classes?",
    sides: [{}, { beta: 0 }],
    ...contest(["β = 3", "β = 0"], "nc1", "NC1", (value) => value.toFixed(2), 0.03, -1),
    usual: 0,
    why: "Contrastive learning draws similar images together, but also keeps every image apart from the others. Only the pull to a prototype asks a whole class to meet in one point.",
  },
  "no-scm": {
    title: "SCM off",
    question:
      "With SCM off, each cluster takes the prototype of whatever number it comes back with. On which side do more images get a new prototype in a round?",
    setup: "ten",
    sides: [{}, { scm: 0 }],
    ...contest(["SCM on", "SCM off"], "churn", "On average, the share with a new prototype", percent, 0.05),
    epochs: 10,
    usual: 1,
    why: "A clustering's numbers mean nothing. Without SCM, a cluster that only changes its number is sent across the space, and labelled images are pulled one way by their class and another by their cluster.",
  },
  "trust-all": {
    title: "Trusting a bad clustering",
    question:
      "Both sides start from the same bad clustering. One trusts the 30% of each cluster that is nearest its centre, and the other trusts it all. Which ends more accurate?",
    seed: 1,
    sides: [
      { blind: 1, beta: 10, alpha: 0.3 },
      { blind: 1, beta: 10, alpha: 1 },
    ],
    ...contest(["α = 0.3", "α = 1"], "all", "Accuracy", percent, 0.02),
    usual: 0,
    why: "An image that is pulled to the wrong prototype is found there again in the next round. One that is left alone can still follow the images that look like it. This shows on some seeds, and not on others.",
  },
  "small-k": {
    title: "K too small",
    question: "There are four classes, and one side has only three prototypes. Which side ends more accurate?",
    sides: [{}, { k: 3 }],
    ...contest(["K = 4", "K = 3"], "all", "Accuracy", percent, 0.02),
    usual: 0,
    why: "Two classes must share a prototype, and the pull then erases the difference between them. Raise K now, and see whether they come apart again.",
  },
};

/**
 * The question, its answers, and a place for the outcome that is there from the start, so that nothing moves later.
 * @param {any} experiment
 * @param {{ guess: number | null, ends: object[] | null, isAltered: boolean }} state `ends` holds each side's scores
 *   at the experiment's last epoch, once that is reached.
 * @param {(guess: number) => void} onGuess
 */
export function experimentCard(experiment, { guess, ends, isAltered }, onGuess) {
  const buttons = experiment.answers.map((answer, at) => toggle(answer, at === guess, () => onGuess(at)));
  const outcome = el("p", { className: ends ? "outcome answer" : "outcome", role: "status", tabIndex: 0 });
  if (ends) outcome.append(...outcomeOf(experiment, guess, ends));
  else if (isAltered) outcome.append("You have changed a setting. A prediction puts the question's own settings back.");
  else outcome.append(`The outcome will appear here after epoch ${experiment.epochs}.`);
  const choices = el("div", { className: "bar" }, "Predict, and it starts:", ...buttons);
  return [el("p", {}, el("b", {}, experiment.question)), choices, outcome];
}

function outcomeOf({ answers, judge, usual, why }, guess, ends) {
  const [outcome, figures] = judge(ends);
  let verdict = "The outcome";
  if (outcome === guess) verdict = "✓ As you predicted";
  else if (guess !== null) verdict = `You predicted “${answers[guess]}”, but the outcome is`;
  const reason = outcome === usual ? why : "Other seeds can end otherwise: press New seed.";
  return [el("b", {}, `${verdict}: ${answers[outcome]}.`), ` ${figures} ${reason}`];
}
