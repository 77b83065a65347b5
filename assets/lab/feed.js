// Asks the server for frames, a few at a time, and holds those that are not shown yet.

const FRAMES_PER_REQUEST = 4;

function unpack(text, Kind) {
  return new Kind(Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer);
}

class Feed {
  constructor(send, onReply) {
    this.channel = new Channel(([request], attempt) => send({ ...request, attempt }));
    Object.assign(this, { onReply, frames: [], images: {}, history: [] });
  }

  /** Drop what is waiting, and go on from the frame after `step` steps. */
  restart(step) {
    Object.assign(this, { frames: [], next: step, stale: true });
    this.forget();
  }

  /** The step after which a change would be made: the trainer is a few frames ahead of the picture. */
  get front() {
    return this.asked ? this.asked.step + this.asked.count - 1 : this.stale ? this.next : this.next - 1;
  }

  /** Ask for frames up to step `until`, unless enough are waiting. After a change, the last one is asked for anew. */
  fill(script, until) {
    if (this.asked || (!this.stale && (this.next > until || this.frames.length > FRAMES_PER_REQUEST))) return;
    const count = clamp(until - this.next + 1, 1, FRAMES_PER_REQUEST);
    this.ask({ script: structuredClone({ ...script }), step: this.next, count, images: !this.images[script.setup] });
    Object.assign(this, { next: this.next + count, stale: false });
  }

  changed() {
    Object.assign(this, { next: this.front, stale: true });
  }

  ask(request) {
    this.forget();
    this.channel.post(request);
  }

  forget() {
    this.channel.take();
  }

  get asked() {
    return this.channel.waiting[0];
  }

  receive(reply) {
    const { asked } = this;
    if (!asked || reply.id !== asked.id) return;
    this.forget();
    if (reply.images) this.images[asked.script.setup] = reply.images;
    this.history = reply.history ?? this.history;
    for (const { step, sides } of reply.frames ?? []) {
      for (const side of sides) {
        side.points = unpack(side.points, Int16Array);
        for (const name of ["predicted", "labelled", "targets", "kept"]) side[name] = unpack(side[name], Int8Array);
      }
      this.frames.push({ step, sides });
    }
    this.onReply(reply);
  }
}
