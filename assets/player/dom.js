// Building elements. Strings always become text nodes, so a file or class name can never become markup.

function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("aria-") || name.startsWith("data-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  node.append(...children.filter((child) => child !== null));
  return node;
}

function button(text, title, onclick) {
  return el("button", { type: "button", title, "aria-label": title, onclick }, text);
}

function swatch(colour) {
  const node = el("i", { className: "swatch" });
  node.style.background = colour;
  return node;
}

function pressed(node, on) {
  node.setAttribute("aria-pressed", String(on));
}

function toggle(text, on, onclick) {
  const node = button(text, text, onclick);
  pressed(node, on);
  return node;
}

function showPlaying(playButton, playing) {
  const action = playing ? "Pause" : "Play";
  if (playButton.title !== action) Object.assign(playButton, { textContent: `${playing ? "❚❚" : "▶"} ${action}`, title: action, ariaLabel: action });
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** A labelled list. `options` maps each value to its words. */
function select(label, options, value, onChange) {
  const list = el("select", { "aria-label": label }, ...Object.entries(options).map(([each, text]) => el("option", { value: each }, text)));
  Object.assign(list, { value, onchange: () => onChange(list.value) });
  return el("label", { className: "group" }, label, list);
}

/** Size a canvas to its box and the screen's density, clear it, and return its context and CSS size. */
function blankCanvas(canvas) {
  const width = canvas.clientWidth;
  const height = canvas.clientHeight;
  const density = window.devicePixelRatio || 1;
  if (canvas.width !== Math.round(width * density) || canvas.height !== Math.round(height * density)) {
    canvas.width = Math.round(width * density);
    canvas.height = Math.round(height * density);
  }
  const pen = canvas.getContext("2d");
  pen.setTransform(density, 0, 0, density, 0, 0);
  pen.clearRect(0, 0, width, height);
  return { pen, width, height };
}

const count = (number) => number.toLocaleString("en");
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
