// Light and dark. The page's colours are in theme.css, and the data's come from gcd_core/export/palette.py.

/** @typedef {{ palette: string[], grey: string, faded: string, known: string, novel: string }} DataColours */
/** @typedef {DataColours & Record<"ink" | "paper" | "line" | "muted" | "accent", string>} Theme */

/**
 * The scheme that a node is drawn in. Streamlit names one, and a file leaves the choice to the system.
 * @param {Element} node
 * @returns {"light" | "dark"}
 */
export function schemeOf(node) {
  const { colorScheme } = getComputedStyle(node);
  if (colorScheme !== "light dark") return colorScheme === "dark" ? "dark" : "light";
  return matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
}

/**
 * The colours for a canvas, as they now apply to a node.
 * @param {Element} node
 * @param {Record<"light" | "dark", DataColours>} [colours]
 * @returns {Theme}
 */
export function themeOf(node, colours) {
  const style = getComputedStyle(node);
  const scheme = schemeOf(node);
  /** @param {string} name of a variable whose value is light-dark(#…, #…) */
  const read = (name) => style.getPropertyValue(`--${name}`).match(/#\w+/g)?.[scheme === "dark" ? 1 : 0] ?? "";
  const data = colours?.[scheme] ?? { palette: [], grey: "", faded: "", known: "", novel: "" };
  return {
    ...data,
    ink: read("ink"),
    paper: read("paper"),
    line: read("line"),
    muted: read("muted"),
    accent: read("accent"),
  };
}

/**
 * A browser has no event for a change of scheme. So the node's outline colour makes a short transition, which has one.
 * @param {HTMLElement} node
 * @param {() => void} onChange
 */
export function watchScheme(node, onChange) {
  node.style.outlineColor = "light-dark(black, white)";
  node.style.transition = "outline-color 1ms";
  node.addEventListener("transitionend", ({ target }) => target === node && onChange());
}

/**
 * A colour, such as "#0072B2", moved some of the way to a grey level.
 * @param {string} colour
 * @param {number} level from 0 to 255
 * @param {number} amount from 0 to 1
 */
export function blended(colour, level, amount) {
  const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return `rgb(${channels.map((value) => Math.round(value + (level - value) * amount))})`;
}
