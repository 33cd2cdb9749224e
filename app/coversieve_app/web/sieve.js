// A control for each rejector and the rule, and what the setting keeps.

import { apiKey, call } from "./api.js";
import { drawCurve } from "./curve.js";
import { byId, count, element, percent } from "./dom.js";

const SHARES = [0.0001, 0.0003, 0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.2, 0.3, 0.5, 1];
const TOLERANCES = [0, 1, 2, 5, 10, 15, 20, 30, 50, 100];

let controls = [];
let calibration = null;

// A rejector's first option is its amount. The others are offered if they have fixed values.
function shapeOf({ properties }) {
  const [[field, amount], ...others] = Object.entries(properties);
  const start = amount.default ?? amount.examples[0];
  const values = ({ type, enum: words }) => words ?? (type === "boolean" && [false, true]);
  const choices = Object.fromEntries(others.map(([option, schema]) => [option, values(schema)]).filter(([, some]) => some));
  const unit = field.endsWith("percent") ? "%" : ` ${field.split("_").pop()}`;
  const [steps, label] =
    field === "keep_fraction"
      ? [SHARES, (share) => `keep ${+(100 * share).toFixed(2)}%`]
      : [[...new Set([...TOLERANCES, start])].sort((a, b) => a - b), (size) => `± ${size}${unit}`];
  return { field, steps, start, label, choices };
}

function control(name, { field, steps, start, label, choices }) {
  const use = element("input", { type: "checkbox", checked: name === "progression" });
  const slider = element("input", { type: "range", min: 0, max: steps.length - 1, ariaLabel: `${name} amount` });
  slider.value = steps.indexOf(start);
  const amount = element("span", {});
  const kept = element("output", { className: "kept", ariaLabel: `${name} keeps` });
  const selects = Object.entries(choices).map(([option, values]) =>
    element("select", { name: option }, ...values.map((value) => new Option({ false: "no", true: "yes" }[value] ?? value))),
  );
  const extras = element("div", { className: "extras row" }, ...selects.map((select) => element("label", {}, `${select.name} `, select)));
  return {
    name,
    kept,
    fieldset: element("fieldset", {}, element("label", {}, use, ` ${name}`), slider, amount, kept, extras),
    read() {
      amount.textContent = slider.ariaValueText = label(steps[slider.value]);
      for (const input of [slider, ...selects]) input.disabled = !use.checked;
      const chosen = selects.map((select) => [select.name, choices[select.name][select.selectedIndex]]);
      return use.checked && { [field]: steps[slider.value], ...Object.fromEntries(chosen) };
    },
  };
}

function setting() {
  const rejectors = Object.fromEntries(controls.map((each) => [each.name, each.read()]).filter(([, options]) => options));
  const rule = byId("rule").value;
  return { rejectors, rule: Number(rule) || rule };
}

export function setUpSieve(facts, schemas, onChange) {
  calibration = facts.calibration;
  controls = Object.entries(schemas.Rejectors.properties).map(([name, { anyOf }]) =>
    control(name, shapeOf(schemas[anyOf[0].$ref.split("/").pop()])),
  );
  byId("rejectors").replaceChildren(...controls.map((each) => each.fieldset));
  const rules = ["union", "majority", "intersection"].map((rule) => new Option(rule));
  byId("rule").replaceChildren(...rules, ...[2, 3].map((votes) => new Option(`at least ${votes}`, votes)));
  byId("uncalibrated").hidden = Boolean(calibration);
  byId("controls").oninput = () => {
    setting();
    onChange();
  };
  setting();
}

export async function showSieve(query, signal) {
  const chosen = setting();
  byId("curl").textContent = curl(query, chosen);
  const forget = (error) => {
    if (!signal.aborted) showKept({});
    throw error;
  };
  if (Object.keys(chosen.rejectors).length === 0) {
    showKept({});
    return "Tick at least one rejector.";
  }
  const reply = await call("v1/prune", { ...query, ...chosen, limit: 0, explain: true }, signal).catch(forget);
  showKept(reply.explanation);
  if (calibration) drawCurve(byId("curve"), calibration, reply);
  return `${count(reply.count)} of ${count(reply.catalog_size)} tracks are kept: ${percent(reply.pruning, 2)} pruned.`;
}

function showKept(reports) {
  byId("curve").hidden = !calibration || Object.keys(reports).length === 0;
  for (const { name, kept } of controls) {
    const report = reports[name];
    kept.textContent = report ? `${count(report.count)} in ${report.milliseconds.toFixed(2)} ms` : "";
  }
}

function curl(query, chosen) {
  const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;
  const key = apiKey() ? ` -H "Authorization: Bearer $COVERSIEVE_API_KEY"` : "";
  const start = (path) => `curl -sS ${quoted(new URL(path, location.href).href)}${key}`;
  const prune = `${start("v1/prune")} \\\n  -H 'Content-Type: application/json'`;
  if (!query.features) return `${prune} \\\n  -d ${quoted(JSON.stringify({ ...query, ...chosen }))}`;
  const wrap = `jq -c ${quoted(`{features: .} + ${JSON.stringify(chosen)}`)}`;
  return `${start("v1/features")} --data-binary @AUDIO_FILE |\n${wrap} |\n${prune} -d @-`;
}
