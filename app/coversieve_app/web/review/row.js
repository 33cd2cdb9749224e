// One file of the review: its likeliest work, and the decision on that.

import { link } from "../address.js";
import { button, element, small, span } from "../dom.js";
import { TOO_SHORT } from "../matches.js";
import { uploadQuery } from "../query.js";
import { row, verdictOf } from "../rows.js";
import { update } from "../uploads.js";
import { chance, nameOf, titleOf } from "../words.js";
import { candidateOf } from "./checking.js";

export const DECISIONS = { y: ["confirmed", "Confirm: same song"], n: ["rejected", "Reject"], u: [null, "Undo"] };

export const groupOf = ({ result }) =>
  !result ? "waiting" : result.fault ? "fault" : (result.candidates[0]?.verdict ?? "other");

// `actions` are what the list does: `decide`, `remove` and `replace` a row. The item can `redraw` its decision.
export function reviewItem(upload, actions) {
  const [{ result }, match] = [upload, candidateOf(upload)];
  const item = element("li", { upload, redraw() {} });
  const file = nameOf({ id: upload.path });
  const remove = button("Remove", () => actions.remove(item));
  if (!match) {
    const cause = span(
      result?.fault ? "wide fault" : "wide quiet",
      result ? (result.fault ?? "There is no track to compare it with.") : "Waiting…",
    );
    item.append(row([span("lead", file), cause], null, element("div", { className: "tools" }, remove)));
    return item;
  }

  const options = result.candidates.map(
    (each) => new Option(`${titleOf(each)}${each.artist && ` · ${each.artist}`} (${chance(each.probability)})`),
  );
  const choice = element("select", { ariaLabel: "Compare with" }, ...options);
  choice.selectedIndex = upload.choice;
  choice.onchange = async () => {
    await update(upload, { choice: choice.selectedIndex });
    actions.replace(upload).querySelector("select").focus();
  };
  const buttons = Object.entries(DECISIONS).map(([key, [decision, text]]) =>
    button(text, () => actions.decide(item, decision), { ariaKeyShortcuts: key.toUpperCase() }),
  );
  const tools = element(
    "div",
    { className: "tools" },
    ...buttons,
    choice,
    link({ file: upload.id }, "All matches"),
    link({ file: upload.id, view: "timeline" }, "Timeline"),
    remove,
  );
  const state = span("decision");
  const found = span(
    "",
    verdictOf(match),
    result.isTooShort && match.verdict === "other" && small(TOO_SHORT),
    result.mayHoldSeveral && small("It may hold several songs. See its timeline before you confirm it."),
  );
  item.append(
    row(
      [span("lead", file), found, span("outcome", nameOf(match), state)],
      async () => [await uploadQuery(upload), match],
      tools,
    ),
  );

  item.redraw = () => {
    const { decision, added, writeFault } = upload;
    state.className = `decision ${decision ?? ""}`;
    state.replaceChildren(
      decision ?? "",
      added === "yes" ? ", added" : "",
      writeFault ? element("small", { className: "fault" }, writeFault) : "",
    );
    choice.disabled = Boolean(decision || added);
  };
  item.redraw();
  return item;
}
