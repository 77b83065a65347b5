// Takes in the server's replies, and says on any page when a step is not saved.

import { tab } from "../shared/channel.js";
import { keeping } from "../shared/component.js";
import { button, clickedOnce, el } from "../shared/dom.js";

class Replies {
  constructor() {
    this.node = clickedOnce(el("div", { className: "notices", role: "alert" }));
  }

  update({ replies }) {
    tab.receive(replies);
  }

  sync() {
    const late = tab.channel.attempt > 0 && tab.unsaved.length;
    const shown = JSON.stringify([late, tab.refused.map(({ message }) => message.id)]);
    if (shown === this.shown) return;
    this.shown = shown;
    const waiting = `${late === 1 ? "1 step is" : `${late} steps are`} not saved yet. Keep this tab open: it sends them until the app answers.`;
    this.node.replaceChildren(...tab.refused.map((refusal) => this.notice(refusal)), late ? el("p", {}, waiting) : "");
  }

  notice(refusal) {
    const { message, error, conflict } = refusal;
    const dismiss = () => {
      tab.refused = tab.refused.filter((each) => each !== refusal);
      tab.changed();
    };
    const overrule = () => {
      tab.step({ ...message.view, revision: refusal.revision }, message.action, message);
      dismiss();
    };
    const mine = message.name ? `Name them ${message.name} anyway` : "Do it anyway";
    const actions = el(
      "span",
      { className: "bar" },
      conflict ? button(mine, mine, overrule) : null,
      button("Dismiss", "Dismiss", dismiss),
    );
    return el("p", { className: "refused" }, el("b", {}, "Not saved. "), error, actions);
  }
}

export default keeping(() => new Replies());
