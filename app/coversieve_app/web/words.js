// Numbers and names as people read them.

import { element, small } from "./dom.js";

const NEARLY_SURE = 0.9;

export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun, plural = `${noun}s`) => `${count(number)} ${number === 1 ? noun : plural}`;
export const percent = (share, digits = 0) => `${+(100 * share).toFixed(digits)}%`;
export const chance = (probability) =>
  probability < 0.01 ? "<1%" : probability > 0.99 ? ">99%" : percent(probability);
export const listed = (phrases) => new Intl.ListFormat("en").format(phrases.filter(Boolean));

export const fullClock = (seconds) => new Date(1000 * Math.round(seconds)).toISOString().slice(12, 19);
export const clock = (seconds) => fullClock(seconds).replace(/^0:0?/, "");
export const between = ([start, end]) => `${clock(start)}–${clock(end)}`;

// A cover that is only likely must not look like a sure one.
export const gradeOf = ({ verdict, probability }) =>
  verdict === "cover" && probability < NEARLY_SURE ? "likely" : verdict;

// From the query's key to the track's, the shorter way.
export const semitones = (match) => ((match.transposition + 5) % 12) - 5;

export function keyOf(match) {
  const up = semitones(match);
  return up ? `${counted(Math.abs(up), "semitone")} ${up > 0 ? "above" : "below"} the query` : "in the query's key";
}

export function tempoOf(match) {
  const gain = 1 / (match.tempo_ratio || 1) - 1;
  return Math.abs(gain) < 0.02 ? "" : `${percent(Math.abs(gain))} ${gain > 0 ? "faster" : "slower"}`;
}

export const baseName = (path) => path.split("/").findLast(Boolean) ?? path;
export const stem = (path) => baseName(path).replace(/(?<=.)\.[a-z][a-z\d]{1,3}$/i, "");
export const spaced = (name) =>
  name
    .replaceAll("_", " ")
    .replace(/(?<=\w) ?\+(?= ?\w)/g, " · ")
    .trim();
export const titleOf = (track) => track.title || spaced(stem(track.id)) || track.id;

// A long path then wraps between its words.
const breakable = (path) => path.split(/(?<=[/_+])/).flatMap((piece) => [piece, element("wbr")]);

// What tells a track from others of its title: its ID, or the parts of that which the title lacks.
function placeOf({ id, title }) {
  if (title) return id;
  const [folder, suffix] = [
    id.slice(0, id.lastIndexOf(baseName(id))).slice(0, -1),
    baseName(id).slice(stem(id).length + 1),
  ];
  return [spaced(folder), suffix].filter(Boolean).join(" · ");
}

export function nameOf(track) {
  const about = [track.artist, track.work_id && `work ${track.work_id}`].filter(Boolean).join(" · ");
  const lines = [about, placeOf(track)].map((line) => line && small(...breakable(line)));
  return element("span", { className: "name", title: track.id }, element("bdi", {}, titleOf(track)), ...lines);
}
