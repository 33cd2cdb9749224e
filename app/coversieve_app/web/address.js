// The page's state lives after the # of its address, so reloading, Back and links all work.
// A browser sends that part to no server.

import { element } from "./dom.js";

export const QUERY_PARTS = ["track", "file", "lyrics"];
// These hold JSON, as the API takes it.
const OBJECT_PARTS = ["where", "exclude", "setting"];

const parts = () => new URLSearchParams(location.hash.slice(1));

function parsed(text) {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return undefined;
  }
}

export function address() {
  return Object.fromEntries(
    [...parts()].map(([name, text]) => [name, OBJECT_PARTS.includes(name) ? parsed(text) : text]),
  );
}

function changed(changes) {
  const next = parts();
  if (QUERY_PARTS.some((name) => name in changes)) {
    for (const name of QUERY_PARTS) next.delete(name);
    next.delete("open");
    if (next.get("view") === "review") next.delete("view");
  }
  for (const [name, value] of Object.entries(changes)) {
    if (value) next.set(name, OBJECT_PARTS.includes(name) ? JSON.stringify(value) : value);
    else next.delete(name);
  }
  return `#${next}`;
}

// Adds a step to the history, and has the page show it.
export function go(changes) {
  history.pushState(null, "", changed(changes));
  dispatchEvent(new Event("hashchange"));
}

// Records what the page already shows.
export function amend(changes) {
  history.replaceState(null, "", changed(changes));
  relink();
}

export function link(changes, ...children) {
  const made = element("a", { href: changed(changes) }, ...children);
  made.dataset.changes = JSON.stringify(changes);
  return made;
}

// Each link keeps all that it does not change.
export function relink() {
  for (const each of document.querySelectorAll("a[data-changes]"))
    each.href = changed(JSON.parse(each.dataset.changes));
}
