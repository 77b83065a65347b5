// Clicks that must not be taken at face value.

const STORES_SOMETHING = '.once, [class*="st-key-once-"]';
const PHONE = "(max-width: 768px)";

/**
 * The second click of a double click is dropped if the first stored something, whatever is under the pointer by then.
 */
export function dropSecondClicks() {
  let hasStored = false;
  /** @param {MouseEvent} event */
  const listen = (event) => {
    if (event.detail > 1 && hasStored) {
      event.preventDefault();
      event.stopImmediatePropagation();
      return;
    }
    const path = event.composedPath().filter((node) => node instanceof Element);
    hasStored = path.some((node) => node.matches("button")) && path.some((node) => node.matches(STORES_SOMETHING));
  };
  addEventListener("click", listen, true);
}

/** The menu's link to the present page leaves the view as it is. On a phone, any of its links closes the menu. */
export function watchMenu() {
  /** @param {MouseEvent} event */
  const listen = (event) => {
    const link = event.target instanceof Element && event.target.closest(".st-key-menu a");
    if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
    // The link to the first screen has an empty address, which resolves to the present page.
    if (link.getAttribute("href") && link.pathname === location.pathname) {
      event.preventDefault();
      event.stopPropagation();
    }
    const close = document.querySelector('[data-testid="stSidebarCollapseButton"] button');
    if (close instanceof HTMLElement && matchMedia(PHONE).matches) setTimeout(() => close.click());
  };
  addEventListener("click", listen, true);
}
