// Building elements. Strings always become text nodes, so a file or class name can never become markup.

/** @typedef {Node | string | null} Child A child that is null is left out. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} properties Names that start with aria- or data- are set as attributes.
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("aria-") || name.startsWith("data-")) node.setAttribute(name, String(value));
    else Object.assign(node, { [name]: value });
  }
  node.append(...children.filter((child) => child !== null));
  return node;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/**
 * @param {string} text
 * @param {string} title The tooltip, and what a screen reader says.
 * @param {() => unknown} onclick
 */
export function button(text, title, onclick) {
  return el("button", { type: "button", title, "aria-label": title, onclick }, text);
}

/**
 * Mark an element whose buttons store something. app/clicks.js then takes a double click on them as one click.
 * @template {HTMLElement} Marked
 * @param {Marked} node
 */
export function clickedOnce(node) {
  node.classList.add("once");
  return node;
}

/**
 * The element that has the focus in the document, or in the component, that holds a node.
 * @param {Node} node
 */
export function focusedNear(node) {
  return /** @type {HTMLElement | null} */ (/** @type {Document | ShadowRoot} */ (node.getRootNode()).activeElement);
}

/** @param {string} colour */
export function swatch(colour) {
  const node = el("i", { className: "swatch" });
  node.style.background = colour;
  return node;
}

/**
 * @param {Element} node
 * @param {boolean} on
 */
export function pressed(node, on) {
  node.setAttribute("aria-pressed", String(on));
}

/**
 * @param {string} text
 * @param {boolean} on
 * @param {() => unknown} onclick
 */
export function toggle(text, on, onclick) {
  const node = button(text, text, onclick);
  pressed(node, on);
  return node;
}

/**
 * @param {HTMLButtonElement} playButton
 * @param {boolean} playing
 */
export function showPlaying(playButton, playing) {
  const action = playing ? "Pause" : "Play";
  if (playButton.title === action) return;
  playButton.textContent = `${playing ? "❚❚" : "▶"} ${action}`;
  playButton.title = playButton.ariaLabel = action;
}

/**
 * Leave the node alone if it has the text already, so that a selection in it survives.
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * A labelled list.
 * @param {string} label
 * @param {Record<string, string>} options The words for each value.
 * @param {string} value
 * @param {(value: string) => unknown} onChange
 */
export function select(label, options, value, onChange) {
  const entries = Object.entries(options).map(([each, text]) => el("option", { value: each }, text));
  const list = el("select", { "aria-label": label }, ...entries);
  list.value = value;
  list.onchange = () => onChange(list.value);
  return el("label", { className: "group" }, label, list);
}

/**
 * Size a canvas to its box and the screen's density, clear it, and return its context and CSS size.
 * @param {HTMLCanvasElement} canvas
 */
export function blankCanvas(canvas) {
  const width = canvas.clientWidth;
  const height = canvas.clientHeight;
  const density = window.devicePixelRatio || 1;
  if (canvas.width !== Math.round(width * density) || canvas.height !== Math.round(height * density)) {
    canvas.width = Math.round(width * density);
    canvas.height = Math.round(height * density);
  }
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(density, 0, 0, density, 0, 0);
  pen.clearRect(0, 0, width, height);
  return { pen, width, height };
}

/** @param {number} number */
export const count = (number) => number.toLocaleString("en");

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
