// The review as a CSV file, whose columns are named as those of `match --csv`.

import { fullClock, semitones } from "../words.js";
import { candidateOf } from "./checking.js";
import { idInCatalog } from "./decisions.js";

const COLUMNS = [
  ...["query", "decision", "verdict", "probability", "work_id", "track_id", "title", "artist", "key_shift"],
  ...["query_start", "query_end", "track_start", "track_end", "shared_words", "added_as", "error"],
];

function cellsOf(upload) {
  const { path, decision, result, added, writeFault } = upload;
  const own = {
    query: path,
    decision,
    added_as: added === "yes" ? idInCatalog(upload) : "",
    error: result?.fault ?? writeFault,
  };
  const match = candidateOf(upload);
  if (!match) return { ...own, verdict: result ? (result.fault ? "error" : "other") : "" };
  const [query_start, query_end, track_start, track_end] = [...match.query_span, ...match.track_span].map(fullClock);
  const passage = match.query_span[1] > 0 && {
    key_shift: semitones(match),
    query_start,
    query_end,
    track_start,
    track_end,
  };
  return { ...match, ...own, ...passage, track_id: match.id, shared_words: match.shared_words.join(" / ") };
}

// As formats/cells.py writes text: neither a spreadsheet nor a terminal obeys it, and the indexer reads it back.
function guarded(text) {
  const escaped = (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`;
  const wouldChange = /[\x00-\x1f\x7f-\x9f]|^\s|\s$|(^|;)'[\s"]*[=+@-]/.test(text);
  if (wouldChange) return `'${text.replace(/[\x00-\x1f\x7f-\x9f\\';]/g, escaped)}'`;
  return text.replace(/(?<=^|;)(?=[\s"]*[=+@-])/g, "'");
}

const field = (value) => (typeof value === "number" ? value : value ? `"${guarded(value).replaceAll('"', '""')}"` : "");

export function table(uploads) {
  const rows = uploads.map(cellsOf).map((cells) => COLUMNS.map((column) => field(cells[column])));
  // Without the mark, Excel takes UTF-8 for the system's older encoding.
  return new Blob(["\ufeff", ...[COLUMNS, ...rows].map((row) => `${row.join(",")}\n`)], { type: "text/csv" });
}
