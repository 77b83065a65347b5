// Carries the tab's steps and its changes of the view to the server, and keeps the browser's history short.

/** Streamlit adds a history entry for each change of the address. With this, turning one control is one entry. */
function shortenHistory() {
  history.shortened = true;
  const push = history.pushState.bind(history);
  let [acted, lastChange] = [false, ""];
  for (const kind of ["pointerdown", "keydown", "wheel", "input"]) addEventListener(kind, () => (acted = true), true);
  addEventListener("popstate", () => ([acted, lastChange] = [false, ""]));
  history.pushState = (state, title, url) => {
    const [from, to] = [new URL(location.href), new URL(url, location.href)];
    const names = new Set([...from.searchParams.keys(), ...to.searchParams.keys()]);
    const changed = [...names].filter((name) => from.searchParams.get(name) !== to.searchParams.get(name)).sort();
    const change = changed.join();
    const goesOn = change === lastChange && changed.every((name) => GRADUAL.includes(name));
    const samePage = from.pathname === to.pathname;
    // A button that leads to another page first puts that page's parameters on this one's address.
    const finishesStep = samePage ? !acted || goesOn || !changed.length : !acted && !changed.length;
    if (!samePage) lastChange = "";
    if (finishesStep) return history.replaceState(state, title, url);
    if (samePage) lastChange = change;
    acted = false;
    push(state, title, url);
  };
}

const GRADUAL = ["epoch", "zoom", "turn", "k"];

export default ({ setTriggerValue }) => {
  const isFirst = !history.shortened;
  tab.trigger = (messages) => setTriggerValue("sent", messages);
  if (!isFirst) return;
  shortenHistory();
  addEventListener("address-change", ({ detail }) => tab.channel.post({ changes: detail, page: location.pathname }));
  // The server cannot tell Back from a late message with an earlier address, so it is told.
  addEventListener("popstate", () => {
    tab.channel.take(({ page }) => page);
    tab.channel.post({ returned: Object.fromEntries(new URLSearchParams(location.search)), page: location.pathname });
  });
  tab.channel.flush();
};
