// A query's matches, by verdict and by work.

import { call } from "./api.js";
import { byId, element, span } from "./dom.js";
import { filters } from "./filters.js";
import { HEADINGS, matchRow, verdictOf } from "./rows.js";
import { counted, listed } from "./words.js";

export const TOO_SHORT = "The query is too short to tell whether it has a cover.";
export const NONE_PASS = "No track passes the filters.";

export const matchesOf = (query, options, signal) =>
  call("v1/match", { body: { ...query.fields, ...filters(), group_by: "work", explain: true, ...options }, signal });

export async function showMatches(query, signal) {
  const reply = await matchesOf(query, {}, signal);
  const byTrack = new Map(reply.matches.map((match) => [match.id, match]));
  const headings = query.fields.lyrics ? { ...HEADINGS, other: "The nearest by these words" } : HEADINGS;
  const sections = Object.entries(headings).flatMap(([verdict, heading]) => {
    const works = reply.works.filter((work) => work.verdict === verdict);
    const items = works.map((work) =>
      workItem(
        query,
        work,
        work.tracks.map((id) => byTrack.get(id)),
      ),
    );
    return items.length ? [element("h3", {}, heading), element("ol", { className: "rows" }, ...items)] : [];
  });
  byId("matches").replaceChildren(...sections);
  return reply.passing === 0
    ? NONE_PASS
    : `${finding(query, reply)}${reply.matches.length ? " Open a row to listen." : ""}`;
}

function workItem(query, work, matches) {
  const rows = matches.map((match) => matchRow(query, match));
  if (matches.length === 1 && matches[0].verdict === work.verdict) return rows[0];
  const heading = element(
    "h4",
    {},
    span("lead", `Work ${work.work_id}`),
    verdictOf(work),
    span("evidence", counted(rows.length, "recording")),
  );
  return element("li", { className: "work" }, heading, element("ol", { className: "rows" }, ...rows));
}

function finding(query, { matches, works, aligned, too_short }) {
  if (query.fields.lyrics) {
    const sharing = matches.filter((match) => match.shared_words.length).length;
    return sharing
      ? `${counted(sharing, "track sings", "tracks sing")} some of these words.`
      : "No track is known to sing these words.";
  }
  // A work's recordings together may be surer than any one of them.
  const number = (verdict) =>
    Math.max(...[matches, works].map((all) => all.filter((each) => each.verdict === verdict).length));
  const [copies, covers, possible] = ["copy", "cover", "possible"].map(number);
  const found = listed([
    copies && counted(copies, "copy", "copies"),
    covers && counted(covers, "cover"),
    possible && counted(possible, "possible cover"),
  ]);
  const among = `among the ${counted(aligned, "nearest track")}`;
  if (covers || possible) return `Found ${found} ${among}.`;
  return `${too_short ? TOO_SHORT : `No cover was found ${among}.`}${copies ? ` The catalog has ${found} of it.` : ""}`;
}
