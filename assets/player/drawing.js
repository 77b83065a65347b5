// What the maps and the lab all draw.

const FADED = "#E6E9ED";
const FIRST_TURN = [0.5, 0.35];

/** The colours of player.css as they now apply to a node. On a dark page the palette is lighter. */
function themeOf(node, { palette }) {
  const style = getComputedStyle(node);
  const theme = Object.fromEntries(["ink", "paper", "line", "muted", "accent"].map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
  return { ...theme, palette: style.colorScheme === "dark" ? palette.map((colour) => blended(colour, 255, 0.28)) : palette };
}

/** A colour, such as "#0072B2", moved some of the way to a grey level. */
function blended(colour, level, amount) {
  const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return `rgb(${channels.map((value) => Math.round(value + (level - value) * amount))})`;
}

/** A point in space as seen from `turn`, a yaw and a pitch: right, up, and towards the viewer. */
function turned([x, y, z], [yaw, pitch]) {
  const depth = z * Math.cos(yaw) - x * Math.sin(yaw);
  return [
    x * Math.cos(yaw) + z * Math.sin(yaw),
    y * Math.cos(pitch) - depth * Math.sin(pitch),
    y * Math.sin(pitch) + depth * Math.cos(pitch),
  ];
}

const dragged = ([yaw, pitch], dx, dy) => [yaw + dx / 120, clamp(pitch + dy / 120, -1.5, 1.5)];

function strokePath(pen, colour, width, points) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
}

function drawEdges(pen, corners, colour) {
  corners.forEach((corner, at) => corners.slice(0, at).forEach((other) => strokePath(pen, colour, 1, [corner, other])));
}

/** A prototype. Small groups would hide behind a filled mark. */
function drawDiamond(pen, [x, y], radius, ink, filled, paper = "white") {
  Object.assign(pen, { fillStyle: paper, strokeStyle: ink, lineWidth: radius / 4 });
  pen.beginPath();
  for (const [dx, dy] of [[-1, 0], [0, -1], [1, 0], [0, 1]]) pen.lineTo(x + dx * radius, y + dy * radius);
  pen.closePath();
  if (filled) pen.fill();
  pen.stroke();
}

function drawLabel(pen, text, x, y, colour, paper = "white") {
  Object.assign(pen, { font: "600 12px sans-serif", fillStyle: colour, strokeStyle: paper, lineWidth: 3 });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

/** The point nearest to the pointer, or -1. `screen` holds x and y in turn. */
function pointNear(screen, x, y, counts = () => true) {
  let [nearest, best] = [-1, 16 ** 2];
  for (let point = 0; 2 * point < screen.length; point++) {
    const distance = (screen[2 * point] - x) ** 2 + (screen[2 * point + 1] - y) ** 2;
    if (distance < best && counts(point)) [nearest, best] = [point, distance];
  }
  return nearest;
}

function placeTip(tip, canvas, x, y) {
  const left = x + 16 + tip.offsetWidth > canvas.clientWidth ? x - 16 - tip.offsetWidth : x + 16;
  tip.style.left = `${Math.max(0, left)}px`;
  tip.style.top = `${clamp(y - 40, 0, canvas.clientHeight - tip.offsetHeight)}px`;
}
