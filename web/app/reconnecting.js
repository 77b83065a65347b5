// A restarted server knows nothing of the page, and would take the next click for the page's starting state.

import { changeAddress, readAddress } from "../shared/address.js";
import { tab } from "../shared/channel.js";

const STATE = "data-test-connection-state";

/** Tell the server the address whenever the connection comes back, and any tab that is opened before it has answered. */
export function watchConnection() {
  const app = document.querySelector(`[${STATE}]`);
  if (!app) return;
  const observer = new MutationObserver(() => {
    if (app.getAttribute(STATE) === "CONNECTED") tab.channel.post({ returned: readAddress(), page: location.pathname });
  });
  observer.observe(app, { attributeFilter: [STATE] });
  addEventListener(
    "click",
    ({ target }) => {
      const title = target instanceof Element && target.closest('[role="tab"]')?.textContent;
      if (title && tab.channel.waiting.some(({ returned }) => returned)) changeAddress({ tab: title });
    },
    true,
  );
}
