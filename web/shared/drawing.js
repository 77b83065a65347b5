// What the maps and the lab all draw.

import { clamp } from "./dom.js";

export const FIRST_TURN = [0.5, 0.35];

/** A point in space as seen from `turn`, a yaw and a pitch: right, up, and towards the viewer. */
export function turned(point, turn) {
  const [x, y, z] = point;
  const [yaw, pitch] = turn;
  const depth = z * Math.cos(yaw) - x * Math.sin(yaw);
  return [
    x * Math.cos(yaw) + z * Math.sin(yaw),
    y * Math.cos(pitch) - depth * Math.sin(pitch),
    y * Math.sin(pitch) + depth * Math.cos(pitch),
  ];
}

export const dragged = ([yaw, pitch], dx, dy) => [yaw + dx / 120, clamp(pitch + dy / 120, -1.5, 1.5)];

export function strokePath(pen, colour, width, points) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
}

export function drawEdges(pen, corners, colour) {
  corners.forEach((corner, at) => corners.slice(0, at).forEach((other) => strokePath(pen, colour, 1, [corner, other])));
}

/** A prototype. Small groups would hide behind a filled mark. */
export function drawDiamond(pen, place, radius, { ink, paper }, filled = false) {
  const [x, y] = place;
  Object.assign(pen, { fillStyle: paper, strokeStyle: ink, lineWidth: radius / 4 });
  pen.beginPath();
  for (const [dx, dy] of [
    [-1, 0],
    [0, -1],
    [1, 0],
    [0, 1],
  ])
    pen.lineTo(x + dx * radius, y + dy * radius);
  pen.closePath();
  if (filled) pen.fill();
  pen.stroke();
}

export function drawLabel(pen, text, x, y, { ink, paper }) {
  Object.assign(pen, { font: "600 12px sans-serif", fillStyle: ink, strokeStyle: paper, lineWidth: 3 });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

/** The point nearest to the pointer, or -1. `screen` holds x and y in turn. */
export function pointNear(screen, x, y, counts = (_point) => true) {
  let nearest = -1;
  let best = 16 ** 2;
  for (let point = 0; 2 * point < screen.length; point++) {
    const distance = (screen[2 * point] - x) ** 2 + (screen[2 * point + 1] - y) ** 2;
    if (distance < best && counts(point)) [nearest, best] = [point, distance];
  }
  return nearest;
}

export function placeTip(tip, canvas, x, y) {
  const left = x + 16 + tip.offsetWidth > canvas.clientWidth ? x - 16 - tip.offsetWidth : x + 16;
  tip.style.left = `${Math.max(0, left)}px`;
  tip.style.top = `${clamp(y - 40, 0, canvas.clientHeight - tip.offsetHeight)}px`;
}
