// On every page: carries the tab's steps, its changes of the view and its colour scheme to the server.

import { readAddress } from "../shared/address.js";
import { tab } from "../shared/channel.js";
import { el } from "../shared/dom.js";
import { schemeOf, watchScheme } from "../shared/theme.js";
import { dropSecondClicks, watchMenu } from "./clicks.js";
import { shortenHistory } from "./history.js";

function start() {
  shortenHistory();
  dropSecondClicks();
  watchMenu();
  addEventListener("address-change", (event) => {
    tab.channel.post({ .../** @type {CustomEvent} */ (event).detail, page: location.pathname });
  });
  // The server cannot tell Back from a late message with an earlier address, so it is told.
  addEventListener("popstate", () => {
    tab.channel.take(({ page }) => page);
    tab.channel.post({ returned: readAddress(), page: location.pathname });
  });
  tab.channel.flush();
}

/**
 * The server colours the charts, so it is told whenever the scheme is not the one that it believes.
 * @param {HTMLElement} parent
 * @param {string} believed
 */
function reportScheme(parent, believed) {
  const probe = el("i");
  const report = () => {
    tab.channel.take(({ scheme }) => scheme);
    if (schemeOf(probe) !== believed) tab.channel.post({ scheme: schemeOf(probe) });
  };
  parent.querySelector("i")?.remove();
  parent.append(probe);
  watchScheme(probe, report);
  report();
}

/** @param {import("../shared/component.js").Component} component */
export default function mount({ data, parentElement, setTriggerValue }) {
  tab.trigger = (messages) => setTriggerValue("sent", messages);
  const { dataset } = document.documentElement;
  if (!dataset.bridged) start();
  dataset.bridged = "yes";
  reportScheme(parentElement, data.scheme);
}
