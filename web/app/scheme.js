// The light or dark scheme, which Streamlit's menu switches.

import { tab } from "../shared/channel.js";
import { el } from "../shared/dom.js";
import { schemeOf, watchScheme } from "../shared/theme.js";

/** @param {string} path */
const storageKey = (path) => `stActiveTheme-${path}-v2`;

/**
 * Streamlit stores the choice under the path that the tab was loaded at. It should hold on every page.
 * @param {string[]} pages
 */
function shareChoice(pages) {
  const loadedAt = new URL(performance.getEntriesByType("navigation")[0].name);
  const choice = localStorage.getItem(storageKey(loadedAt.pathname));
  if (!choice) return;
  for (const page of ["./", ...pages]) localStorage.setItem(storageKey(new URL(page, loadedAt).pathname), choice);
}

/**
 * The server colours the charts, so it is told whenever the scheme is not the one that it believes.
 * @param {HTMLElement} parent
 * @param {string} believed
 * @param {string[]} pages the names of the app's pages
 */
export function reportScheme(parent, believed, pages) {
  const probe = el("i");
  const report = () => {
    shareChoice(pages);
    tab.channel.take(({ scheme }) => scheme);
    if (schemeOf(probe) !== believed) tab.channel.post({ scheme: schemeOf(probe) });
  };
  parent.querySelector("i")?.remove();
  parent.append(probe);
  watchScheme(probe, report);
  report();
}
