// On every page: carries the tab's steps, its changes of the view and its colour scheme to the server.

import { readAddress } from "../shared/address.js";
import { tab } from "../shared/channel.js";
import { dropSecondClicks, watchMenu } from "./clicks.js";
import { shortenHistory } from "./history.js";
import { watchConnection } from "./reconnecting.js";
import { reportScheme } from "./scheme.js";

function start() {
  shortenHistory();
  dropSecondClicks();
  watchMenu();
  watchConnection();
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

/** @param {import("../shared/component.js").Component} component */
export default function mount({ data, parentElement, setTriggerValue }) {
  tab.trigger = (messages) => setTriggerValue("sent", messages);
  const { dataset } = document.documentElement;
  if (!dataset.bridged) start();
  dataset.bridged = "yes";
  reportScheme(parentElement, data.scheme, data.pages);
}
