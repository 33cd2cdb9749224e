// The ranked matches, each of which opens onto its alignment.

import { drawAlignment } from "./alignment.js";
import { call, featuresOf, runner } from "./api.js";
import { byId, clock, count, element, nameOf, percent } from "./dom.js";

export async function showMatches(query, signal) {
  const { matches, aligned } = await call("v1/match", { ...query, explain: true }, signal);
  byId("matches").replaceChildren(...matches.map((match) => matchItem(query, match)));
  const [copies, covers, possible] = ["copy", "cover", "possible"].map((verdict) => matches.filter((match) => match.verdict === verdict).length);
  const counted = Object.entries({ "other version": covers, "possible cover": possible }).filter(([, number]) => number);
  const worded = counted.map(([noun, number]) => `${number} ${noun}${number > 1 ? "s" : ""}`).join(" and ");
  const found = worded ? `${worded} found` : "No cover was found";
  const also = copies ? `; the same recording is in the catalog` : "";
  return `${found} among the ${count(aligned)} nearest tracks${also}.${matches.length ? " Open one to see how it aligns." : ""}`;
}

const chance = (probability) => (probability < 0.01 ? "<1%" : probability > 0.99 ? ">99%" : percent(probability));

function keyShift(semitones) {
  if (semitones === 0) return "same key";
  const [size, way] = semitones <= 6 ? [semitones, "up"] : [12 - semitones, "down"];
  return `${size} semitone${size > 1 ? "s" : ""} ${way}`;
}

function matchItem(query, match) {
  const span = ([start, end]) => `${clock(start)}–${clock(end)}`;
  const verdict = { copy: "same recording", cover: "cover", possible: "possible cover", other: "" }[match.verdict];
  const passage = match.query_span[1] ? `${span(match.query_span)} ↔ ${span(match.track_span)}` : "no passage matches";
  const summary = element(
    "summary",
    { className: match.is_cover ? "found" : "" },
    nameOf(match),
    element(
      "span",
      {},
      element("span", { className: "verdict" }, `${chance(match.probability)} ${verdict}`),
      element("meter", { value: match.probability, ariaLabel: "Probability" }),
    ),
    element("span", {}, keyShift(match.transposition), element("small", {}, passage)),
  );
  const canvas = element("canvas", { role: "img", ariaLabel: "Both chromagrams, and the path that aligns them", hidden: true });
  const caption = element("figcaption", { className: "status" });
  const details = element("details", {}, summary, element("figure", {}, canvas, caption));
  details.ontoggle = () => {
    if (!details.open) return;
    runner(caption)("Drawing…", async () => {
      const [own, theirs] = await Promise.all([query.features ?? featuresOf(query.track_id), featuresOf(match.id)]);
      canvas.hidden = false;
      drawAlignment(canvas, own, theirs, match);
      const via = match.via ? ` Its score rests on its likeness to ${match.via}.` : "";
      return `Along the top, the query in the track's key. Down the side, the track. The line joins the moments that correspond.${via}`;
    });
  };
  return element("li", {}, details);
}
