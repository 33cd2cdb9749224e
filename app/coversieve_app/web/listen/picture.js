// Two chromagrams, one above the other, and threads between the moments that correspond.
// All sizes and colours are left to the style sheet, so nothing ever needs drawing again.

import { element, shape, span, styled } from "../dom.js";
import { clock } from "../words.js";

const MOST_COLUMNS = 4096;
const THREADS = 48;

const shareOf = ({ view: [start, end] }, second) => (second - start) / (end - start);
const across = (side, second) => `${100 * shareOf(side, second)}%`;

export function axis([start, end]) {
  return element(
    "div",
    { className: "axis", ariaHidden: "true" },
    ...[0, 1, 2, 3, 4].map((tick) => span("", clock(start + (tick * (end - start)) / 4))),
  );
}

// One pixel for each frame and pitch, C at the bottom.
function chromagram({ features, view, shift }) {
  const frames = features.chroma.slice(...view.map((second) => Math.round(second * features.frame_rate)));
  const width = Math.min(Math.max(frames.length, 1), MOST_COLUMNS);
  const image = new ImageData(width, 12);
  for (let column = 0; column < width; column++) {
    frames[Math.floor((column * frames.length) / width)]?.forEach((energy, pitch) => {
      const [row, level] = [11 - ((pitch + shift) % 12), (energy / 255) ** 2];
      image.data.set([14 + 236 * level ** 2, 30 + 205 * level, 48 + 130 * level, 255], 4 * (row * width + column));
    });
  }
  const canvas = element("canvas", { width, height: 12, ariaHidden: "true" });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// The cursor is a slider's thumb, so mouse, touch and keyboard all move it.
export function strip(side, onSeek) {
  const [min, max] = side.view;
  const slider = element("input", { type: "range", min, max, step: "any", ariaLabel: `Position in the ${side.role}` });
  slider.oninput = () => onSeek(slider.valueAsNumber);
  const box = element("div", { className: "strip" }, chromagram(side), slider);
  styled(box, { from: shareOf(side, side.span[0]), to: shareOf(side, side.span[1]) });
  return { box, point: (second) => Object.assign(slider, { value: second, ariaValueText: clock(second) }) };
}

// `toTrack` gives the track's second for one of the query's.
export function threads([query, track], toTrack, grade) {
  const line = (kind) => shape("line", { class: kind, y1: 0, y2: "100%" });
  const join = (made, own, theirs) => {
    made.setAttribute("x1", across(query, own));
    made.setAttribute("x2", across(track, theirs));
    return made;
  };
  const [first, last] = query.span;
  const moments =
    grade === "other"
      ? []
      : Array.from({ length: THREADS + 1 }, (_, place) => first + (place * (last - first)) / THREADS);
  const cursor = line("cursor");
  const box = shape(
    "svg",
    { class: `threads ${grade}`, "aria-hidden": true },
    ...moments.map((own) => join(line("thread"), own, toTrack(own))),
    cursor,
  );
  return { box, point: (own, theirs) => join(cursor, own, theirs) };
}
