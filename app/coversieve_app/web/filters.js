// Narrows every view to the tracks that have, or lack, some value in a field.

import { address, go } from "./address.js";
import { button, byId, element, when } from "./dom.js";
import { facts } from "./facts.js";

const OWN_FIELDS = ["artist", "title", "work_id", "id"];
const VERBS = { where: "is", exclude: "is not" };

// As a request holds them.
export function filters() {
  const { where, exclude } = address();
  return { where, exclude };
}

function conditions() {
  const ofKind = (kind, fields) =>
    Object.entries(fields ?? {}).flatMap(([field, values]) => [values].flat().map((value) => ({ kind, field, value })));
  return Object.entries(filters()).flatMap(([kind, fields]) => ofKind(kind, fields));
}

function apply(all) {
  const changes = { where: null, exclude: null };
  for (const { kind, field, value } of all) {
    const values = ((changes[kind] ??= Object.create(null))[field] ??= []);
    if (!values.includes(value)) values.push(value);
  }
  go(changes);
}

export function showFilters() {
  const chips = conditions().map(({ kind, field, value }, place, all) => {
    const text = `${field} ${VERBS[kind]} ${value}`;
    const remove = () => {
      apply(all.toSpliced(place, 1));
      byId("add-filter").focus();
    };
    return element("li", {}, button(text, remove, { className: "chip", ariaLabel: `Remove the filter: ${text}` }));
  });
  byId("conditions").replaceChildren(...chips);
}

export function setUpFilters() {
  const [form, opener] = [byId("filter-form"), byId("add-filter")];
  const { kind, field, value } = form.elements;
  const toggle = () => {
    form.hidden = !form.hidden;
    opener.ariaExpanded = String(!form.hidden);
    (form.hidden ? opener : field).focus();
  };
  opener.onclick = toggle;
  form.onsubmit = (event) => {
    event.preventDefault();
    apply([...conditions(), { kind: kind.value, field: field.value, value: value.value.trim() }]);
    value.value = "";
    toggle();
  };
  when("facts", () => {
    const names = [...OWN_FIELDS, ...facts.catalog.fields];
    if (String(names) !== String([...field.options].map((option) => option.value)))
      field.replaceChildren(...names.map((name) => new Option(name)));
  });
}
