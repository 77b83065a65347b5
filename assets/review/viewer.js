// Enlarges any image of the page: its thumbnail at once, and then the original, which the server sends.

class Viewer {
  constructor(_, setStateValue) {
    this.channel = new Channel(([wanted], attempt) => setStateValue("wanted", { ...wanted, attempt }));
    this.picture = el("img", { alt: "" });
    this.caption = el("p");
    this.link = el("a", {}, "Find it on the map →");
    const parts = [this.picture, this.caption, el("nav", {}, this.link)];
    this.node = el("dialog", { className: "viewer", onclick: () => this.node.close() }, ...parts);
    this.listen = (event) => {
      const target = event.composedPath().find((node) => node.dataset?.image !== undefined);
      if (!target) return;
      event.stopPropagation();
      const thumbnail = (target.closest(".tile, .large, figure") ?? target).querySelector("img");
      if (!thumbnail) return;
      this.channel.take();
      this.wanted = this.channel.post({ run: target.dataset.run, image: target.dataset.image });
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

export default (component) => keeping(Viewer, component);
