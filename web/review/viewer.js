// Enlarges any image of the page: its thumbnail at once, and then the original, which the server sends.

import { Channel } from "../shared/channel.js";
import { keeping } from "../shared/component.js";
import { el } from "../shared/dom.js";

class Viewer {
  constructor(setStateValue) {
    this.channel = new Channel(([wanted], attempt) => setStateValue("wanted", { ...wanted, attempt }));
    this.picture = el("img", { alt: "" });
    this.caption = el("p");
    this.link = el("a", {}, "Find it on the map →");
    const parts = [this.picture, this.caption, el("nav", {}, this.link)];
    this.node = el(
      "dialog",
      { className: "viewer", "aria-label": "Enlarged image", onclick: () => this.node.close() },
      ...parts,
    );
    this.listen = (event) => {
      const target = event.composedPath().find((node) => node.dataset?.image !== undefined);
      if (!target) return;
      event.stopPropagation();
      const thumbnail = (target.closest(".tile, .large, figure") ?? target).querySelector("img");
      if (!thumbnail) return;
      this.channel.take();
      const { run, image, epoch } = target.dataset;
      this.wanted = this.channel.post({ run, image, epoch });
      this.picture.src = thumbnail.src;
      this.caption.textContent = this.wanted.image;
      this.link.hidden = true;
      this.node.showModal();
    };
    document.addEventListener("click", this.listen, true);
  }

  update({ at, url, link }) {
    if (!this.channel.take(({ id }) => id === at).length) return;
    if (url) this.picture.src = url;
    Object.assign(this.link, { href: link, hidden: !link });
    const remark = url ? "" : " The original is not at hand, so this is the thumbnail.";
    this.caption.textContent = `${this.wanted.image} · Click or press Esc to close.${remark}`;
  }

  close() {
    document.removeEventListener("click", this.listen, true);
    this.channel.take();
  }
}

export default keeping((_, setStateValue) => new Viewer(setStateValue));
