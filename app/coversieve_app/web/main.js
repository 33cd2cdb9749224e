// Chooses the query, and hands it to the view that is showing.

import { call, runner } from "./api.js";
import { byId, count, element, nameOf } from "./dom.js";
import { showMatches } from "./matches.js";
import { setUpSieve, showSieve } from "./sieve.js";

const list = runner(byId("tracks-status"));
const answer = runner(byId("status"));
const views = { matches: showMatches, sieve: showSieve };
let view = "matches";
// `fields` resolves to what a request holds: a track_id, or the features of a file.
let query = null;

function ask() {
  if (!query) return;
  const asked = query;
  answer(asked.file ? "Listening to the file…" : "Searching…", async (signal) => {
    const fields = await asked.fields;
    signal.throwIfAborted();
    return views[view](fields, signal);
  });
}

function choose(name, fields, file = false) {
  query = { fields, file };
  byId("query-name").textContent = name;
  byId("matches").replaceChildren();
  byId("query-name").scrollIntoView({ block: "nearest" });
  ask();
}

function chooseFile(file) {
  if (!file) return;
  markChosen(null);
  choose(file.name, call("v1/features", file).then((features) => ({ features })), true);
}

function markChosen(chosen) {
  for (const button of byId("tracks").querySelectorAll("button")) button.ariaCurrent = button === chosen;
}

function trackItem(track) {
  const button = element("button", { type: "button" }, nameOf(track));
  button.onclick = () => {
    markChosen(button);
    choose([track.title || track.id, track.artist].filter(Boolean).join(" · "), { track_id: track.id });
  };
  return element("li", {}, button);
}

function search(offset = 0) {
  list("Searching…", async (signal) => {
    const q = byId("search").value;
    const page = await call(`v1/tracks?${new URLSearchParams({ q, offset })}`, null, signal);
    byId("tracks")[offset ? "append" : "replaceChildren"](...page.tracks.map(trackItem));
    byId("more").hidden = offset + page.tracks.length >= page.total;
    return page.total ? `${count(page.total)} found` : "No track has all of those words.";
  });
}

async function start() {
  search();
  // The search reports whatever would make this fail.
  const [facts, api] = await Promise.all([call("v1/catalog"), call("openapi.json")]).catch(() => []);
  if (!facts) return byId("key-form").hidden && setTimeout(start, 3000);
  byId("facts").textContent = `${count(facts.catalog_size)} tracks, version ${facts.catalog_version}`;
  setUpSieve(facts, api.components.schemas, ask);
  ask();
}

for (const name in views) {
  byId(`show-${name}`).onclick = () => {
    view = name;
    for (const other in views) {
      byId(other).hidden = other !== name;
      byId(`show-${other}`).ariaPressed = other === name;
    }
    ask();
  };
}
byId("search").oninput = () => search();
byId("more").onclick = () => search(byId("tracks").children.length);
byId("file").onchange = ({ target }) => {
  chooseFile(target.files[0]);
  target.value = "";
};
byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("coversieve-key", byId("key").value.trim());
  byId("key-form").hidden = true;
  start();
};
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") chooseFile(event.dataTransfer.files[0]);
  });
}
start();
