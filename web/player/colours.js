// The colourings. Each gives a point's colour at a frame, and a legend of at most about a dozen entries.

import { count } from "../shared/dom.js";
import { blended } from "../shared/theme.js";

export const LEGEND_LIMIT = 12;

export function colourings(run) {
  const options = [["label", "Label given"]];
  if (run.hasTruth) options.push(["truth", "True class"]);
  options.push(["category", "Predicted category"], ["kind", "Known or novel"]);
  if (run.hasTruth) options.push(["right", "Right or wrong"]);
  return [...options, ...run.extras.map((extra) => [`extra:${extra.name}`, extra.name])];
}

/** Past its ten colours, the palette repeats lighter and then darker. */
function shade(palette, index) {
  const [level, amount] = [
    [0, 0],
    [255, 0.4],
    [0, 0.35],
  ][Math.floor(index / palette.length) % 3];
  return blended(palette[index % palette.length], level, amount);
}

export function colouring(run, mode, focus, theme) {
  const few = run.classes.length <= theme.palette.length;
  const byClass = run.classes.map((_, index) => {
    if (few || !focus.length) return shade(theme.palette, index);
    return focus.includes(index) ? shade(theme.palette, focus.indexOf(index)) : theme.grey;
  });
  // A category wears the colour of the class that it ends up matched to, so no colour changes between epochs.
  const last = run.epochs.length - 1;
  let spare = run.classes.length;
  const byCategory = run.classOf[last].map((index) => byClass[index] ?? shade(theme.palette, spare++));
  const inFocus = (index) => !focus.length || focus.includes(index);
  const limited = (entries, what) => {
    const note = `${count(entries.length)} ${what}, so colours repeat. Hover for names, or focus on a few.`;
    return entries.length <= LEGEND_LIMIT ? entries : [{ name: note }];
  };

  if (mode === "label") {
    const classes = run.categories.slice(0, run.knownCategories).map((name) => run.classes.indexOf(name));
    const colours = classes.map((index, label) => byClass[index] ?? byCategory[label]);
    const entries = classes.map((index, label) => ({ name: run.categories[label], colour: colours[label], index }));
    return {
      colour: (point) => colours[run.label[point]] ?? theme.grey,
      legend: [
        ...limited(
          entries.filter(({ index }) => inFocus(index)),
          "known classes",
        ),
        { name: "no label", colour: theme.grey },
      ],
    };
  }
  if (mode === "truth") {
    const entries = run.classes.map((name, index) => {
      return { name: index < run.knownClasses ? name : `${name} (novel)`, colour: byClass[index], index };
    });
    return {
      colour: (point) => byClass[run.member[point]] ?? theme.grey,
      legend: limited(
        entries.filter(({ index }) => inFocus(index)),
        "classes",
      ),
    };
  }
  if (mode === "category") {
    const entries = run.classOf[last].map((index, category) => {
      return { name: run.categoryName(last, category), colour: byCategory[category], index };
    });
    return {
      colour: (point, frame) => byCategory[run.categoryAt(frame, point)],
      legend: limited(
        entries.filter(({ index }) => inFocus(index)),
        "categories",
      ),
    };
  }
  if (mode === "kind") {
    const isKnown = run.hasTruth
      ? (point) => run.member[point] < run.knownClasses
      : (point, frame) => run.categoryAt(frame, point) < run.knownCategories;
    const what = run.hasTruth ? "class" : "category";
    return {
      colour: (point, frame) =>
        run.member[point] < 0 ? theme.grey : isKnown(point, frame) ? theme.known : theme.novel,
      legend: [
        { name: `of a known ${what}`, colour: theme.known },
        { name: `of a novel ${what}`, colour: theme.novel },
      ],
    };
  }
  if (mode === "right") {
    const colours = new Map([
      [true, theme.palette[4]],
      [false, theme.palette[5]],
      [null, theme.grey],
    ]);
    return {
      colour: (point, frame) => colours.get(run.isRight(frame, point)),
      legend: ["right", "wrong", "labelled, so not scored"].map((name, at) => ({
        name,
        colour: [...colours.values()][at],
      })),
    };
  }
  const extra = run.extras.find(({ name }) => mode === `extra:${name}`);
  if (!extra) return colouring(run, "category", focus, theme);
  const colours = extra.values.map((value, at) => (value === "" ? theme.grey : shade(theme.palette, at)));
  return {
    colour: (point) => colours[extra.codes[point]],
    legend: limited(
      extra.values.map((value, at) => ({ name: value || "not given", colour: colours[at] })),
      "values",
    ),
  };
}
