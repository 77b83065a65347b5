// The one way from the browser to the server. Streamlit drops a value that is set during a rerun, a lost connection or
// a restart, so a message is sent again until it has a reply. gcd_app/channel.py carries out each once, by its id.

const FIRST_PAUSE_MS = 1500;
const LONGEST_PAUSE_MS = 10_000;

/** @typedef {{ id: string, [detail: string]: any }} Message */
/** @typedef {{ error?: string, [detail: string]: any }} Reply */
/** @typedef {{ run: string, revision: number }} SeenRun A run, and the revision of it that the user was looking at. */

/** `crypto.randomUUID` is missing on a page that is served over plain HTTP. */
function newId() {
  return [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

export class Channel {
  /**
   * @param {(messages: Message[], attempt: number) => void} send takes all waiting messages, the oldest first
   * @param {Message[]} waiting
   */
  constructor(send, waiting = []) {
    this.send = send;
    this.waiting = waiting;
    this.attempt = 0;
    this.timer = 0;
  }

  /** @param {Record<string, unknown>} content */
  post(content) {
    /** @type {Message} */
    const message = { ...content, id: newId() };
    this.waiting.push(message);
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

  /**
   * Stop sending the messages that pass a test, and return them.
   * @param {(message: Message) => unknown} test
   */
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
    /** @type {string} */
    this.reviewer = reviewer;
    /** @type {(Reply & { message: Message })[]} */
    this.refused = refused;
    /** @type {Reply} The reply to the latest step. */
    this.reply = {};
    /** @type {Map<string, (reply: Reply) => void>} */
    this.asked = new Map();
    /** @type {(messages: Message[]) => void} The bridge sets this, each time that it is drawn. */
    this.trigger = () => {};
    /** @type {Channel} */
    this.channel = new Channel(() => {
      this.channel.take(({ page }) => page && page !== location.pathname);
      this.trigger([...this.channel.waiting]);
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

  /**
   * Take a step in a review, and return the step's id.
   * @param {SeenRun} view
   * @param {string} action
   * @param {Record<string, unknown>} details
   */
  step(view, action, details = {}) {
    return this.channel.post({ ...details, view, action, reviewer: this.reviewer }).id;
  }

  /**
   * Send a message that is no step, and wait for its reply.
   * @param {Record<string, unknown>} message
   * @returns {Promise<Reply>}
   */
  ask(message) {
    return new Promise((resolve) => this.asked.set(this.channel.post(message).id, resolve));
  }

  /** @param {Record<string, Reply>} replies by their messages' ids */
  receive(replies) {
    for (const message of this.channel.take(({ id }) => id in replies)) {
      const reply = replies[message.id];
      const resolve = this.asked.get(message.id);
      if (resolve) resolve(reply);
      else if (reply.error) this.refused.push({ ...reply, message });
      else if (message.view) this.reply = reply;
    }
    if (!this.channel.waiting.length) this.channel.flush();
    this.changed();
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }
}

// Each component has a bundle of its own, so the window holds the one tab that they share.
const holder = /** @type {Window & { gcdExplorerTab?: Tab }} */ (window);
holder.gcdExplorerTab ??= new Tab();
export const tab = holder.gcdExplorerTab;
