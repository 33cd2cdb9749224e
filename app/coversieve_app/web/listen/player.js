// Plays one side of a comparison at a time, from clip to clip.

import { byId } from "../dom.js";

const AHEAD_SECONDS = 10;
// Told to play from its very end, an element starts over.
const LAST_SECONDS = 0.5;

const latestStart = ({ view }) => Math.max(view[1] - LAST_SECONDS, view[0]);

// Phones let an element play on once a tap has started it, so there is only this one.
const audio = byId("audio");

export class Player {
  isPlaying = false;
  #clip = null;
  #second;
  #turn = 0;

  // A side has a `sound`, the `span` that matches, and the `view` within which it may play.
  constructor(side, { onChange, onFault, signal }) {
    [this.side, this.#second, this.onChange, this.onFault] = [side, side.span[0], onChange, onFault];
    const on = (type, listener) => audio.addEventListener(type, () => this.#clip && listener(), { signal });
    on("timeupdate", () =>
      this.second < this.side.view[1] ? this.prepare(this.side, this.second + AHEAD_SECONDS) : this.#finish(),
    );
    on("ended", () =>
      this.#clip.end < latestStart(this.side) ? this.play(this.side, this.#clip.end) : this.#finish(),
    );
    // A headset's button, say.
    on("pause", () => audio.paused && !audio.ended && this.pause());
    on("error", () =>
      onFault(new Error("The browser could not play this. Check the sound device, or listen to tones.")),
    );
    signal.addEventListener("abort", () => this.pause());
  }

  get second() {
    return this.#clip ? this.#clip.start + audio.currentTime : this.#second;
  }

  // A failure is told when the clip is wanted.
  prepare(side, second) {
    side.sound(second).catch(() => {});
  }

  pause(side = this.side, second = this.second) {
    this.#turn++;
    [this.side, this.#second, this.#clip, this.isPlaying] = [side, second, null, false];
    audio.pause();
    this.onChange();
  }

  async play(side = this.side, second = this.second) {
    second = Math.min(second, latestStart(side));
    this.pause(side, second);
    const turn = this.#turn;
    this.isPlaying = true;
    this.onChange();
    try {
      const clip = await side.sound(second);
      if (turn !== this.#turn) return;
      if (audio.src !== clip.url || audio.error) audio.src = clip.url;
      audio.currentTime = second - clip.start;
      this.#clip = clip;
      await audio.play();
    } catch (error) {
      if (turn !== this.#turn) return;
      this.pause();
      this.onFault(error);
    }
  }

  // Goes on playing, or stays paused, at another place.
  move(side, second) {
    this[this.isPlaying ? "play" : "pause"](side, second);
  }

  #finish() {
    this.pause(this.side, this.side.span[0]);
  }
}
