// Many files, one row each by verdict, to confirm or reject.

import { storageName } from "../api.js";
import { announce, byId, download, element, onKeys, span, when } from "../dom.js";
import { facts } from "../facts.js";
import { closeRow, HEADINGS } from "../rows.js";
import { tell } from "../status.js";
import { allUploads, forget, update } from "../uploads.js";
import { count, counted } from "../words.js";
import { candidateOf, check, isDue } from "./checking.js";
import { decide } from "./decisions.js";
import { DECISIONS, groupOf, reviewItem } from "./row.js";
import { table } from "./table.js";

const GROUPS = {
  ...HEADINGS,
  other: "No cover found, with the nearest track",
  fault: "Not checked",
  waiting: "Waiting",
};
const COLUMNS = ["Your file", "Verdict", "In the catalog"];

const [area, adds] = [byId("files"), byId("adds")];
const byPath = new Intl.Collator("en", { numeric: true }).compare;
// By upload ID, and by group.
let [items, lists] = [new Map(), {}];

const shown = () => [...area.querySelectorAll("li")];
const uploads = () => shown().map((item) => item.upload);
const focus = (item) => item?.querySelector("summary").focus();
const attempt = (work) => work.catch((error) => tell(byId("tally"), error.message, "error"));

function tally() {
  const all = [...items.values()].map((item) => item.upload);
  const number = (decision) => count(all.filter((upload) => upload.decision === decision).length);
  const open = all.filter((upload) => candidateOf(upload) && !upload.decision).length;
  tell(byId("tally"), `${number("confirmed")} confirmed, ${number("rejected")} rejected, ${count(open)} to decide.`);
  byId("review-tools").hidden = !all.length;
  for (const list of Object.values(lists)) list.parentElement.hidden = !list.firstChild;
}

// Puts a file's row in its place, open and in focus if the one before it was.
function place(upload) {
  const [earlier, item, list] = [items.get(upload.id), reviewItem(upload, actions), lists[groupOf(upload)]];
  const hadFocus = earlier?.contains(document.activeElement);
  earlier?.remove();
  items.set(upload.id, item);
  let before = list.lastChild;
  while (before && byPath(before.upload.path, upload.path) > 0) before = before.previousSibling;
  list.insertBefore(item, before ? before.nextSibling : list.firstChild);
  item.firstChild.open = Boolean(earlier?.firstChild.open);
  if (hadFocus) focus(item);
  return item;
}

// Whoever had a row open gets the next one open.
function step(item, by) {
  const all = shown();
  const next = all[all.indexOf(item) + by];
  if (next && item.firstChild.open) next.firstChild.open = true;
  focus(next);
  return next;
}

const actions = {
  replace: place,
  decide(item, decision) {
    if (!candidateOf(item.upload)) return;
    const redraw = () => {
      item.redraw();
      tally();
    };
    attempt(decide(item.upload, decision, adds.checked && facts.service.key === "write", redraw));
    if (decision) step(item, 1);
  },
  async remove(item) {
    closeRow();
    if (!step(item, 1) && !step(item, -1)) byId("heading").focus();
    item.remove();
    items.delete(item.upload.id);
    await attempt(forget([item.upload]).then(tally));
  },
};

function section(group) {
  const columns =
    group in HEADINGS &&
    element("div", { className: "columns", ariaHidden: "true" }, ...COLUMNS.map((text) => span("", text)));
  return element("div", {}, element("h3", {}, GROUPS[group]), columns, lists[group]);
}

export async function showReview(signal, progress) {
  const all = (await allUploads()).sort((a, b) => byPath(a.path, b.path));
  signal.throwIfAborted();
  closeRow();
  [items, lists] = [
    new Map(),
    Object.fromEntries(Object.keys(GROUPS).map((group) => [group, element("ol", { className: "rows" })])),
  ];
  area.replaceChildren(...Object.keys(GROUPS).map(section));
  const due = all.filter(isDue);
  for (const upload of due) delete upload.result;
  all.forEach(place);

  let done = 0;
  const report = () => {
    tally();
    progress(`Checked ${count(done)} of ${counted(due.length, "file")}…`);
  };
  const onChecked = (upload) => {
    if (!signal.aborted && items.has(upload.id)) place(upload);
    done++;
    report();
  };
  report();
  await check(due, onChecked, signal);
  return all.length
    ? `${counted(all.length, "file")} checked.`
    : "Drop audio files or a folder here, to check them all.";
}

async function checkAgain() {
  const undecided = (await allUploads()).filter((upload) => !upload.decision);
  await Promise.all(undecided.map((upload) => update(upload, { result: null })));
  announce("ask");
}

async function clear() {
  if (
    uploads().some((upload) => upload.decision) &&
    !confirm("Clear the list and its decisions? Tracks added to the catalog stay there.")
  )
    return;
  await forget(uploads());
  byId("heading").focus();
  announce("ask");
}

const onRow = (action) => (event) => action(event.target.closest("li"));
const [down, up] = [1, -1].map((by) => onRow((item) => step(item, by)));
const deciding = Object.entries(DECISIONS).map(([key, [decision]]) => [
  key,
  (event) => event.repeat || actions.decide(event.target.closest("li"), decision),
]);
onKeys(area, { j: down, arrowdown: down, k: up, arrowup: up, ...Object.fromEntries(deciding) });
onKeys(byId("heading"), { arrowdown: () => focus(shown()[0]), j: () => focus(shown()[0]) });

byId("download").onclick = () => download("review.csv", table(uploads()));
byId("check-again").onclick = () => attempt(checkAgain());
byId("clear").onclick = () => attempt(clear());
adds.checked = sessionStorage.getItem(storageName("adds")) === "true";
adds.onchange = () => sessionStorage.setItem(storageName("adds"), adds.checked);
when("facts", () => (adds.parentElement.hidden = facts.service.key !== "write"));
