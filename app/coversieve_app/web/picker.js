// Finds a query: a track of the catalog, or some words of a song.

import { address, amend, go, link } from "./address.js";
import { call } from "./api.js";
import { byId, element, onKeys, when } from "./dom.js";
import { facts } from "./facts.js";
import { runner } from "./status.js";
import { count, nameOf } from "./words.js";

const PAGE = 50;
const TYPING_MILLISECONDS = 150;

const [box, list] = [byId("search"), byId("tracks")];
const run = runner(byId("tracks-status"));
const links = () => [...list.querySelectorAll("a")];

// The list is one stop for Tab, and the arrow keys move within it.
function stopAt(chosen) {
  for (const each of links()) each.tabIndex = each === chosen ? 0 : -1;
}

function markChosen() {
  const { track } = address();
  for (const each of links()) each.ariaCurrent = String(each.trackId === track);
  stopAt(list.querySelector("[aria-current=true]") ?? links()[0]);
}

// `place` puts the items that were found into the list.
function search(page, place) {
  run("Searching…", async (signal) => {
    const { tracks, total } = await call("v1/tracks", { parameters: { q: box.value, ...page }, signal });
    place(
      tracks.map((track) =>
        element("li", {}, Object.assign(link({ track: track.id }, nameOf(track)), { trackId: track.id })),
      ),
    );
    markChosen();
    byId("more").hidden = list.children.length >= total;
    return total ? `${count(total)} found` : "No track has all of those words.";
  });
}

function searchAfresh() {
  search({ limit: PAGE }, (items) => {
    list.replaceChildren(...items);
    list.scrollTop = 0;
  });
}

function showMore() {
  search({ limit: PAGE, offset: list.children.length }, (items) => {
    list.append(...items);
    items[0]?.firstChild.focus();
  });
}

function renew() {
  search({ limit: Math.max(list.children.length, PAGE) }, (items) => {
    const [{ scrollTop }, focused] = [list, links().indexOf(document.activeElement)];
    list.replaceChildren(...items);
    list.scrollTop = scrollTop;
    links()[focused]?.focus({ preventScroll: true });
  });
}

export function showPicker({ q = "", lyrics = "" }) {
  byId("lyrics").value = lyrics;
  markChosen();
  if (box.value === q) return;
  box.value = q;
  searchAfresh();
}

export function setUpPicker() {
  let typing;
  box.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => {
      amend({ q: box.value });
      searchAfresh();
    }, TYPING_MILLISECONDS);
  };
  const step = (by) => (event) => links()[links().indexOf(event.target) + by]?.focus();
  onKeys(box, { arrowdown: step(1) });
  onKeys(list, {
    arrowdown: step(1),
    arrowup: step(-1),
    home: () => links()[0].focus(),
    end: () => links().at(-1).focus(),
  });
  list.addEventListener("focusin", (event) => event.target.matches("a") && stopAt(event.target));
  byId("more").onclick = showMore;
  byId("lyrics-form").onsubmit = (event) => {
    event.preventDefault();
    go({ lyrics: byId("lyrics").value, view: null });
  };
  when("facts", () => (byId("lyrics-form").hidden = !facts.catalog.tracks_with_lyrics));
  when("commit", renew);
  box.value = address().q ?? "";
  searchAfresh();
}
