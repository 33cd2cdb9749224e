// What plays when in a long recording.

import { call, fetched } from "./api.js";
import { button, byId, download, element, span, styled } from "./dom.js";
import { filters } from "./filters.js";
import { axis } from "./listen/picture.js";
import { NONE_PASS, TOO_SHORT } from "./matches.js";
import { matchRow } from "./rows.js";
import { runner } from "./status.js";
import { between, clock, counted, gradeOf, listed, stem, titleOf } from "./words.js";

const EXPORTS = {
  csv: ["Table", ".csv"],
  cue: ["Cue sheet", ".cue"],
  vtt: ["WebVTT", ".vtt"],
  audacity: ["Audacity labels", ".txt"],
};

const isPossible = ({ verdict }) => verdict === "possible";

export async function showTimeline(query, signal) {
  if (!query.recording) return "A timeline needs a recording. Pick a track, or drop a file.";
  const body = { ...query.fields, ...filters() };
  const reply = await call("v1/timeline", { body: { ...body, explain: true }, signal });
  const { passages, start, end } = reply;
  if (reply.passing === 0) return NONE_PASS;
  if (!passages.length)
    return reply.too_short ? TOO_SHORT : `Nothing in the catalog was heard in these ${clock(end - start)}.`;

  const rows = passages.map((passage) =>
    matchRow(query, passage, `${passage.start}`, span("when", between([passage.start, passage.end]))),
  );
  const blocks = passages.map((passage, place) => {
    const doubt = isPossible(passage) ? " (possible)" : "";
    const label = `${titleOf(passage)}${doubt}, ${between([passage.start, passage.end])}`;
    const play = () => {
      rows[place].querySelector("summary").focus();
      rows[place].firstChild.play();
    };
    const block = button(titleOf(passage), play, {
      className: gradeOf(passage),
      title: label,
      ariaLabel: `Play ${label}`,
    });
    return styled(block, { from: (passage.start - start) / (end - start), to: (passage.end - start) / (end - start) });
  });
  byId("timeline").replaceChildren(
    element("div", { className: "passages", role: "group", ariaLabel: "Passages" }, ...blocks),
    axis([start, end]),
    exports(query, body),
    element("h3", {}, "Passages, in order"),
    element("ol", { className: "rows" }, ...rows),
  );
  const possible = passages.filter(isPossible).length;
  const known = passages.length - possible;
  const found = listed([known && counted(known, "passage"), possible && counted(possible, "possible passage")]);
  return `Found ${found} in ${clock(end - start)}. Click one to hear it.`;
}

function exports({ fileName }, body) {
  const status = element("span", { className: "status", role: "status" });
  const run = runner(status);
  const buttons = Object.entries(EXPORTS).map(([format, [label, suffix]]) => {
    const save = async (signal) =>
      download(
        stem(fileName) + suffix,
        await fetched("v1/timeline", { parameters: { format, name: fileName }, body, signal }),
      );
    return button(label, () => run("Writing…", save));
  });
  return element("div", { className: "tools", role: "group", ariaLabel: "Download" }, "Download", ...buttons, status);
}
