// What a setting of the rejectors keeps, and what it loses.

import { address, link } from "../address.js";
import { call, trackOf } from "../api.js";
import { button, byId, element, span } from "../dom.js";
import { facts } from "../facts.js";
import { filters } from "../filters.js";
import { runner } from "../status.js";
import { count, counted, keyOf, nameOf, percent } from "../words.js";
import { setUpControls, showReports, showSetting, showWantedLoss } from "./controls.js";
import { curlSection } from "./curl.js";
import { lossFigure } from "./curve.js";

const PAGE = 10;
const MOST_LISTED = 1000;

export async function showRejectors(query, signal) {
  await setUpControls(signal);
  const { calibration, calibration_is_stale: isStale } = facts.catalog;
  const isCalibrated = Boolean(calibration) && !isStale;
  [byId("loss-form").hidden, byId("uncalibrated").hidden, byId("stale").hidden] = [
    !isCalibrated,
    isCalibrated,
    !isStale,
  ];

  const asked = address().setting ?? { rejectors: { [query.recording ? "progression" : "lyrics"]: {} } };
  const shown = showSetting(asked);
  showWantedLoss(asked.max_loss);
  if (!asked.max_loss && !Object.keys(shown.rejectors).length) throw new Error("Tick at least one rejector.");
  const options = { ...(asked.max_loss ? { max_loss: asked.max_loss } : shown), ...filters() };
  // Under a rule, every track that has no words would be kept.
  if (!query.recording && Object.keys(shown.rejectors).length === 1) delete options.rule;
  const reply = await call("v1/prune", {
    body: { ...query.fields, ...options, limit: MOST_LISTED, explain: true },
    signal,
  });
  const listing = await candidates(query, reply, signal);

  if (asked.max_loss) showSetting(reply);
  showReports(reply.explanation);
  const loss = isCalibrated && query.recording ? [element("h3", {}, "Loss"), lossFigure(calibration, reply)] : [];
  byId("pruned").replaceChildren(...loss, ...listing, ...curlSection(query, options));
  return `${count(reply.count)} of ${counted(reply.catalog_size, "track")} kept: ${percent(reply.pruning, 3)} pruned.`;
}

async function candidates(query, { ids, transpositions, scores, ordered_by, truncated }, signal) {
  if (!ids.length) return [];
  const [list, status] = [
    element("ol", { id: "candidates", className: "rows" }),
    element("span", { className: "status", role: "status" }),
  ];
  const run = runner(status);
  const more = button("Show more", () => run("Loading…", async (own) => (await extend(own))[0].firstChild.focus()));

  async function item(place, signal) {
    // It may have been removed since.
    const track = await trackOf(ids[place], signal).catch((error) =>
      error.status === 404 ? { id: ids[place] } : Promise.reject(error),
    );
    const score = scores[place] === null ? "unknown" : +scores[place].toPrecision(3);
    const key = query.recording && keyOf({ transposition: transpositions[place] });
    return element(
      "li",
      {},
      link(
        { track: track.id },
        span("lead", span("when", `${place + 1}`), nameOf(track)),
        span("", `score ${score}`),
        span("evidence", key),
      ),
    );
  }

  async function extend(signal) {
    const places = [...ids.keys()].slice(list.children.length, list.children.length + PAGE);
    const items = await Promise.all(places.map((place) => item(place, signal)));
    list.append(...items);
    more.hidden = list.children.length === ids.length;
    return items;
  }

  await extend(signal);
  const heading = `${truncated ? `The first ${count(ids.length)} candidates` : "Candidates"}, ordered by ${ordered_by}`;
  return [element("h3", {}, heading), list, element("div", { className: "tools" }, more, status)];
}
