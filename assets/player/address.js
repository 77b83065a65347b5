// The page's address, for the parts that run in the browser. The server writes it; assets/bridge.js carries changes.

function readAddress() {
  return Object.fromEntries(new URLSearchParams(location.search));
}

/** `null` takes a parameter away. */
function changeAddress(changes) {
  window.dispatchEvent(new CustomEvent("address-change", { detail: changes }));
}

/** Show changes in the address at once, without the server. `part` is "search", or "hash" in a file. */
function showInAddress(changes, part = "search", isNewEntry = false) {
  const url = new URL(location.href);
  const parameters = new URLSearchParams(url[part].slice(1));
  for (const [name, value] of Object.entries(changes)) value === null ? parameters.delete(name) : parameters.set(name, value);
  url[part] = String(parameters).replaceAll("%2C", ",");
  if (url.href !== location.href) History.prototype[isNewEntry ? "pushState" : "replaceState"].call(history, history.state, "", url);
}

/** The address of a page that lives in the browser alone, as the lab and the lesson do. */
class OwnAddress {
  constructor(part = "search") {
    Object.assign(this, { part, path: location.pathname });
  }

  read() {
    return Object.fromEntries(new URLSearchParams(location[this.part].slice(1)));
  }

  write(changes, isNewEntry = false) {
    if (this.isCurrent) showInAddress(changes, this.part, isNewEntry);
  }

  get isCurrent() {
    return location.pathname === this.path;
  }
}

/** Such as "1.5,0,-2". Anything else gives null. */
function readNumbers(text, length) {
  const numbers = (text ?? "").split(",").map((part) => (part.trim() ? Number(part) : NaN));
  return numbers.length === length && numbers.every(Number.isFinite) ? numbers : null;
}

const writeNumbers = (numbers) => numbers.map((number) => Number(number.toFixed(3))).join();

/** One bit per point, in URL-safe base64. `lassoed` in gcd_core/export/player.py reads it too. */
function writePoints(points, size) {
  const bytes = new Uint8Array(Math.ceil(size / 8));
  for (const point of points) bytes[point >> 3] |= 128 >> (point & 7);
  return btoa(String.fromCharCode(...bytes)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

function readPoints(text, size) {
  if (!/^[\w-]+$/.test(text) || text.length !== writePoints([], size).length) return null;
  const bytes = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  return [...Array(size).keys()].filter((point) => bytes.charCodeAt(point >> 3) & (128 >> (point & 7)));
}
