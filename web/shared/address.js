// The page's address, for the parts that run in the browser. The server writes it, and app/bridge.js carries changes.

/** @typedef {Record<string, string | number | null>} Changes A value of null takes a parameter away. */

export function readAddress() {
  return Object.fromEntries(new URLSearchParams(location.search));
}

/**
 * Ask the server to change the address.
 * @param {Changes} changes
 * @param {string} [run] the run that the address named when the changes were made. They never apply to another.
 */
export function changeAddress(changes, run = readAddress().run ?? "") {
  window.dispatchEvent(new CustomEvent("address-change", { detail: { changes, run } }));
}

/**
 * Show changes in the address at once, without the server.
 * @param {Changes} changes
 * @param {"search" | "hash"} part A file keeps its view in the hash.
 */
export function showInAddress(changes, part = "search", isNewEntry = false) {
  const url = new URL(location.href);
  const parameters = new URLSearchParams(url[part].slice(1));
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) parameters.delete(name);
    else parameters.set(name, String(value));
  }
  url[part] = String(parameters).replaceAll("%2C", ",");
  if (url.href === location.href) return;
  History.prototype[isNewEntry ? "pushState" : "replaceState"].call(history, history.state, "", url);
}

/** The address of a page that lives in the browser alone, as the lab and the lesson do. */
export class OwnAddress {
  /** @param {"search" | "hash"} part */
  constructor(part = "search") {
    this.part = part;
    this.path = location.pathname;
  }

  read() {
    return Object.fromEntries(new URLSearchParams(location[this.part].slice(1)));
  }

  /** @param {Changes} changes */
  write(changes, isNewEntry = false) {
    if (this.isCurrent) showInAddress(changes, this.part, isNewEntry);
  }

  get isCurrent() {
    return location.pathname === this.path;
  }
}

/**
 * Read a list such as "1.5,0,-2". Anything else gives null.
 * @param {string | undefined} text
 * @param {number} length
 */
export function readNumbers(text, length) {
  const numbers = (text ?? "").split(",").map((part) => (part.trim() ? Number(part) : NaN));
  return numbers.length === length && numbers.every(Number.isFinite) ? numbers : null;
}

/** @param {number[]} numbers */
export const writeNumbers = (numbers) => numbers.map((number) => Number(number.toFixed(3))).join();

/**
 * One bit per point, in URL-safe base64. `lassoed` in gcd_core/export/player.py reads it too.
 * @param {number[]} points
 * @param {number} size
 */
export function writePoints(points, size) {
  const bytes = new Uint8Array(Math.ceil(size / 8));
  for (const point of points) bytes[point >> 3] |= 128 >> (point & 7);
  return btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
}

/**
 * @param {string} text
 * @param {number} size
 */
export function readPoints(text, size) {
  if (!/^[\w-]+$/.test(text) || text.length !== writePoints([], size).length) return null;
  const bytes = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  return [...Array(size).keys()].filter((point) => bytes.charCodeAt(point >> 3) & (128 >> (point & 7)));
}
