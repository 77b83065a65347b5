// The one way from the browser to the server. Streamlit drops a value that is set during a rerun, a lost connection or
// a restart, so a message is sent again until it has a reply. The server applies each once, by its id.

const FIRST_PAUSE_MS = 1500;
const LONGEST_PAUSE_MS = 10_000;
const newId = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

class Channel {
  /** `send` takes all waiting messages, oldest first, and how often they were sent before. */
  constructor(send, waiting = []) {
    Object.assign(this, { send, waiting, attempt: 0 });
  }

  post(message) {
    this.waiting.push((message = { ...message, id: newId() }));
    this.flush();
    return message;
  }

  flush(attempt = 0) {
    clearTimeout(this.timer);
    this.attempt = attempt;
    if (!this.waiting.length) return;
    this.send([...this.waiting], attempt);
    // A restarted server knows no fragment until the whole page has run.
    if (attempt > 1 && this !== tab.channel) tab.trigger([]);
    // Each repeat starts a run, so the pauses grow.
    this.timer = setTimeout(() => this.flush(attempt + 1), Math.min(FIRST_PAUSE_MS * 2 ** attempt, LONGEST_PAUSE_MS));
  }

  /** Stop sending the messages that pass a test, and return them. */
  take(test = () => true) {
    const taken = this.waiting.filter(test);
    this.waiting = this.waiting.filter((message) => !taken.includes(message));
    return taken;
  }
}

/** A browser tab is one reviewer. It keeps its name and its unsaved steps over a reload, and a copy of it gets neither. */
class Tab extends EventTarget {
  constructor() {
    super();
    const { reviewer = newId(), steps = [], refused = [] } = JSON.parse(sessionStorage.getItem("review") ?? "{}");
    Object.assign(this, { reviewer, refused, reply: {}, asked: new Map(), trigger: () => {} });
    this.channel = new Channel((messages) => {
      this.channel.take(({ page }) => page && page !== location.pathname);
      this.trigger(messages.filter((message) => this.channel.waiting.includes(message)));
      this.changed();
    }, steps);
    sessionStorage.removeItem("review");
    addEventListener("pageshow", () => sessionStorage.removeItem("review"));
    addEventListener("pagehide", () => {
      sessionStorage.setItem("review", JSON.stringify({ reviewer, steps: this.unsaved, refused: this.refused }));
    });
    addEventListener("beforeunload", (event) => this.unsaved.length && event.preventDefault());
  }

  get unsaved() {
    return this.channel.waiting.filter(({ view }) => view);
  }

  /** `view` names the run, and the revision of it that the user was looking at. */
  step(view, action, details = {}) {
    return this.channel.post({ ...details, view, action, reviewer: this.reviewer }).id;
  }

  /** Send a message that is no step, and wait for its reply. */
  ask(message) {
    return new Promise((resolve) => this.asked.set(this.channel.post(message).id, resolve));
  }

  receive(replies) {
    for (const message of this.channel.take(({ id }) => id in replies)) {
      const reply = replies[message.id];
      if (this.asked.has(message.id)) this.asked.get(message.id)(reply);
      else if (reply.error) this.refused.push({ message, ...reply });
      else if (message.view) this.reply = reply;
    }
    if (!this.channel.waiting.length) this.channel.flush();
    this.changed();
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }
}

const tab = (window.gcdExplorerTab ??= new Tab());

/**
 * Streamlit calls a component again on every rerun. Its view stays, with all that was typed, until `data.id` changes.
 * A view's `sync` is called whenever a step is sent or answered.
 */
function keeping(View, { data, parentElement, setStateValue }) {
  const close = () => {
    tab.removeEventListener("change", parentElement.view?.onTabChange);
    parentElement.view?.close?.();
    parentElement.view?.node.remove();
    parentElement.view = null;
  };
  if (parentElement.view?.id !== data.id) {
    close();
    const view = Object.assign(new View(data, setStateValue), { id: data.id, onTabChange: () => view.sync?.() });
    parentElement.append((parentElement.view = view).node);
    tab.addEventListener("change", view.onTabChange);
  }
  parentElement.view.update(data);
  return close;
}

/** A page whose view lives in the browser and writes the address by itself. `build` makes that view. */
class OwnPage {
  constructor(data) {
    this.address = new OwnAddress();
    this.view = this.build(data);
    this.node = this.view.node;
    this.follow = () => this.address.isCurrent && this.view.follow();
    addEventListener("popstate", this.follow);
  }

  /** The page's link in the menu clears the address, and leaves the view as it is. */
  update() {
    if (this.wasShown && !location.search) this.view.tell();
    this.wasShown = true;
  }

  close() {
    removeEventListener("popstate", this.follow);
    this.view.close();
  }
}
