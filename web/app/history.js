// Streamlit adds a history entry for each change of the address. With this, turning one control is one entry.

const GRADUAL = ["epoch", "zoom", "turn", "k"];

export function shortenHistory() {
  const push = history.pushState.bind(history);
  let acted = false;
  let lastChange = "";
  for (const kind of ["pointerdown", "keydown", "wheel", "input"]) addEventListener(kind, () => (acted = true), true);
  addEventListener("popstate", () => {
    acted = false;
    lastChange = "";
  });
  history.pushState = (state, title, url) => {
    const from = new URL(location.href);
    const to = new URL(url ?? "", location.href);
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
