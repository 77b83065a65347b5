// The keyboard, for the parts that listen to the whole page. No key reaches a page that is covered.

/** Whether a dialog lies over the page, such as the one that says that the server is gone. */
export function isCovered() {
  return [...document.querySelectorAll('[role="dialog"]')].some((node) => node.checkVisibility());
}

/**
 * Listen to the keys. If a letter is typed at a covered page, then the word that it belongs to is broken, and the rest
 * of the word is dropped too, up to the next Enter, Escape or click.
 * @param {(event: KeyboardEvent) => void} onKey
 * @param {(isBroken: boolean) => void} [onBrokenWord] is told when a word breaks, and when typing may start again.
 * @returns {() => void} a function that stops the listening
 */
export function listenToKeys(onKey, onBrokenWord) {
  const listening = new AbortController();
  const options = { capture: true, signal: listening.signal };
  let isBroken = false;
  /** @param {boolean} now */
  const setBroken = (now) => {
    if (!onBrokenWord || now === isBroken) return;
    isBroken = now;
    onBrokenWord(now);
  };
  /** @param {KeyboardEvent} event */
  const listen = (event) => {
    const path = event.composedPath();
    const covered = isCovered() || path.some((node) => node instanceof HTMLDialogElement);
    if (!covered && !isBroken) return onKey(event);
    const isText = event.key.length === 1 && !event.ctrlKey && !event.metaKey;
    if (!covered && (isText || event.key === "Enter")) {
      event.preventDefault();
      event.stopPropagation();
    }
    const isInField = path[0] instanceof HTMLInputElement || path[0] instanceof HTMLTextAreaElement;
    const isForDialog = isInField && path.some((node) => node instanceof Element && node.role === "dialog");
    if (["Enter", "Escape"].includes(event.key)) setBroken(false);
    else if (isText && !isForDialog) setBroken(true);
  };
  document.addEventListener("keydown", listen, options);
  document.addEventListener("pointerdown", () => setBroken(false), options);
  return () => listening.abort();
}
