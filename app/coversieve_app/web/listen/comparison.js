// The two recordings of a match, to see and to hear at the same moment of the song.

import { button, element, small, span } from "../dom.js";
import { trackQuery } from "../query.js";
import { tell } from "../status.js";
import { clock, gradeOf, keyOf } from "../words.js";
import { axis, strip, threads } from "./picture.js";
import { Player } from "./player.js";
import { audioOf, lengthOf, tonesOf } from "./sounds.js";

const MARGIN_SECONDS = 60;
const CAPTIONS = {
  possible: "The dashed threads join the moments that would correspond. The likeness may be chance, so judge by ear.",
  other: "These two align no better than unrelated songs, so no moments are joined.",
};

// `column` is its place in each pair of the match's path. A timeline's passage has a `start` and an `end`.
async function sideOf(role, column, source, matched, signal, { start = Infinity, end = 0 } = {}) {
  const recording = await source.recording(signal);
  const length = lengthOf(recording);
  const span =
    matched[1] > matched[0] && matched[0] < length ? [matched[0], Math.min(matched[1], length)] : [0, length];
  // A song would be lost in the whole of a concert.
  const [from, to] = [Math.min(span[0] - MARGIN_SECONDS, start), Math.max(span[1] + MARGIN_SECONDS, end)];
  const view = [Math.max(from, 0), Math.min(to, length)];
  const { sound: audio, lack } = await audioOf(recording, span[0], signal);
  return { ...recording, role, column, span, view, audio, lack, shift: 0 };
}

// The second of `to` that corresponds to one of `from`: by the path's nearest pair, and on from there.
function corresponding(path, from, to, second) {
  if (from === to) return second;
  const distance = (pair) => Math.abs(pair[from.column] - second);
  const start = { [from.column]: from.span[0], [to.column]: to.span[0] };
  const nearest = path?.length ? path.reduce((best, pair) => (distance(pair) < distance(best) ? pair : best)) : start;
  const pace = (to.span[1] - to.span[0]) / (from.span[1] - from.span[0]);
  return Math.min(Math.max(nearest[to.column] + pace * (second - nearest[from.column]), to.view[0]), to.view[1]);
}

function captionOf(match, sides) {
  const picture = sides[1]
    ? `${CAPTIONS[match.verdict] ?? "The threads join the moments that correspond."} Both are drawn in one key.`
    : "";
  const via = match.via ? ` Its score rests on its likeness to ${match.via}.` : "";
  const lacks = [...new Set(sides.map((side) => side.lack).filter(Boolean))];
  return `${picture} Click a picture to play from there.${via}${lacks.length ? ` Tones stand in for missing audio. ${lacks.join(" ")}` : ""}`;
}

// A query by words has no recording, and then only the track is shown.
export async function comparison(query, match, status, signal) {
  const sides = await Promise.all([
    ...(query.recording ? [sideOf("query", 0, query, match.query_span, signal, match)] : []),
    sideOf("track", 1, trackQuery(match), match.track_span, signal),
  ]);
  signal.throwIfAborted();
  const [first, last] = [sides[0], sides.at(-1)];
  const isPair = first !== last;
  // Tones take the key of the other side, as real audio cannot be moved.
  if (isPair && last.audio && !first.audio) first.shift = match.transposition;
  else if (isPair) last.shift = (12 - match.transposition) % 12;

  const player = new Player(first, {
    onChange: draw,
    onFault: (error) => tell(status, error.message, "error"),
    signal,
  });
  const other = () => (player.side === first ? last : first);
  const secondOf = (side) => corresponding(match.path, player.side, side, player.second);
  const play = (side, second) => {
    tell(status, "");
    player.play(side, second);
  };
  const toggle = () => (player.isPlaying ? player.pause() : play(player.side, player.second));
  const swap = () => play(other(), secondOf(other()));

  const tonesOnly = element("input", { type: "checkbox", onchange: () => player.move(player.side, player.second) });
  const isTones = (side) => tonesOnly.checked || !side.audio;
  for (const side of sides) {
    const tones = tonesOf(side, side.shift, signal);
    side.sound = (second) => (isTones(side) ? tones : side.audio)(second);
    side.strip = strip(side, (second) => play(side, second));
    side.clock = span("clock");
    const about = side === last && isPair && match.verdict !== "other" && keyOf(match);
    side.label = element(
      "div",
      { className: "side" },
      span("role", side.role),
      span("name", element("bdi", {}, side.name), small(about)),
      side.clock,
    );
  }
  const joins = isPair && threads(sides, (second) => corresponding(match.path, first, last, second), gradeOf(match));
  const playing = button("", toggle, { className: "main", ariaKeyShortcuts: "P" });
  const swapping = button("", swap, { ariaKeyShortcuts: "S", hidden: !isPair });
  const write = (node, text) => node.textContent === text || (node.textContent = text);

  let frame;
  function draw() {
    const seconds = sides.map(secondOf);
    sides.forEach((side, place) => {
      side.strip.point(seconds[place]);
      side.label.classList.toggle("heard", side === player.side);
      write(side.clock, `${isTones(side) ? "tones" : "audio"} ${clock(seconds[place])}`);
    });
    if (isPair) joins.point(...seconds);
    write(playing, player.isPlaying ? "Pause" : `Play the ${player.side.role}`);
    write(swapping, `Switch to the ${other().role}`);
    cancelAnimationFrame(frame);
    if (!player.isPlaying) return;
    // So that a switch is heard at once.
    player.prepare(other(), secondOf(other()));
    frame = requestAnimationFrame(draw);
  }
  draw();

  const figure = element(
    "figure",
    { className: "comparison" },
    element(
      "div",
      { className: "tools" },
      playing,
      swapping,
      sides.some((side) => side.audio) && element("label", {}, tonesOnly, " Tones in one key"),
    ),
    ...(isPair ? [first.label, axis(first.view), first.strip.box, joins.box] : []),
    last.strip.box,
    axis(last.view),
    last.label,
    element("figcaption", {}, captionOf(match, sides)),
  );
  return { figure, toggle, swap };
}
