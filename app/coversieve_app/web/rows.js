// A row that tells of a match, and opens to compare its two recordings.

import { address, amend } from "./address.js";
import { element, onKeys, small, span, styled } from "./dom.js";
import { comparison } from "./listen/comparison.js";
import { runner } from "./status.js";
import { between, chance, gradeOf, keyOf, nameOf, tempoOf } from "./words.js";

const VERDICTS = {
  copy: "same recording",
  cover: "cover",
  likely: "likely cover",
  possible: "possible cover",
  other: "chance",
};

export const HEADINGS = {
  copy: "The same recording",
  cover: "Covers",
  possible: "Possible covers, worth a listen",
  other: "Probably other songs",
};

export function verdictOf(found) {
  const grade = gradeOf(found);
  const words = grade === "copy" ? VERDICTS.copy : `${chance(found.probability)} ${VERDICTS[grade]}`;
  return span(`verdict ${grade}`, words, styled(span("bar"), { share: found.probability }));
}

export function evidenceOf(match, isHeard = true) {
  const isPlaced = isHeard && match.verdict !== "other" && match.query_span[1] > 0;
  return span(
    "evidence",
    isPlaced && [keyOf(match), tempoOf(match)].filter(Boolean).join(", "),
    isPlaced && small(`query\u00a0${between(match.query_span)} · track\u00a0${between(match.track_span)}`),
    small(match.shared_words.map((phrase) => `“${phrase}”`).join(" ")),
  );
}

let opened = null;

// Silences the open row, and frees its sounds.
export const closeRow = () => opened?.abort();

// `pair` gives the query and the match. `tools` stand above the picture. One row is open at a time.
export function row(cells, pair, tools) {
  const [summary, body] = [element("summary", {}, ...cells), element("div")];
  const status = element("p", { className: "status", role: "status" });
  const details = element(
    "details",
    { name: "row" },
    summary,
    element("div", { className: "inside" }, tools, body, status),
  );
  const run = runner(status);
  let [life, deck, playsAtOnce] = [null, null, false];

  async function fill(signal) {
    const [query, match] = await pair();
    const made = await comparison(query, match, status, signal);
    signal.throwIfAborted();
    body.replaceChildren((deck = made).figure);
    details.scrollIntoView({ block: "nearest" });
    if (playsAtOnce) deck.toggle();
    playsAtOnce = false;
  }

  details.addEventListener("toggle", () => {
    life?.abort();
    deck = null;
    body.replaceChildren();
    if (!details.open || !pair || !details.isConnected) return;
    closeRow();
    const { signal } = (opened = life = new AbortController());
    run("Loading…", () => fill(signal).catch((error) => (signal.aborted ? "" : Promise.reject(error))));
  });
  details.play = () => {
    [details.open, playsAtOnce] = [true, !deck];
    deck?.toggle();
  };
  onKeys(details, { p: details.play, s: () => deck?.swap() });
  return details;
}

// The address remembers which one is open, by `key`.
export function matchRow(query, match, key = match.id, ...first) {
  const details = row(
    [span("lead", ...first, nameOf(match)), verdictOf(match), evidenceOf(match, Boolean(query.recording))],
    () => [query, match],
  );
  details.open = address().open === key;
  details.addEventListener("toggle", () => {
    if (details.isConnected && (details.open || address().open === key)) amend({ open: details.open && key });
  });
  return element("li", {}, details);
}
