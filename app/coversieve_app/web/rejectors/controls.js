// A control for each rejector that the API describes, for the rule, and for a wanted loss.

import { amend } from "../address.js";
import { call } from "../api.js";
import { announce, byId, element, span } from "../dom.js";
import { count, percent } from "../words.js";

// A calibration measures each rejector at these amounts.
const SHARES = [0.0001, 0.0003, 0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1];
const TOLERANCES = [0, 1, 2, 5, 10, 15, 20, 30, 50, 100];

const [rule, wanted] = [byId("rule"), byId("max-loss")];
let controls = null;

// A rejector's first option is its amount. The others are offered if they have fixed values.
function optionsOf({ properties }) {
  const [[field, amount], ...others] = Object.entries(properties);
  const values = ({ type, enum: words }) => words ?? (type === "boolean" && [false, true]);
  const choices = others.map(([option, schema]) => [option, values(schema)]).filter(([, some]) => some);
  const unit = field.endsWith("percent") ? "%" : ` ${field.split("_").pop()}`;
  const [usual, label] =
    field === "keep_fraction"
      ? [SHARES, (share) => `keep ${percent(share, 4)}`]
      : [TOLERANCES, (size) => `± ${size}${unit}`];
  return { field, usual, start: amount.default ?? amount.examples[0], label, choices };
}

function control(name, { field, usual, start, label, choices }) {
  const use = element("input", { type: "checkbox" });
  const slider = element("input", { type: "range", ariaLabel: `${name} amount` });
  const [amount, kept] = [span("amount"), element("output", { className: "result", ariaLabel: `${name} keeps` })];
  const selects = choices.map(([, values]) =>
    element("select", {}, ...values.map((value) => new Option({ false: "no", true: "yes" }[value] ?? value))),
  );
  const extras = element(
    "div",
    { className: "extras" },
    ...selects.map((select, place) => element("label", {}, `${choices[place][0]} `, select)),
  );
  let steps = usual;

  function write(options) {
    use.checked = Boolean(options);
    const size = Number(options?.[field] ?? steps[slider.value]);
    steps = [...new Set([...usual, size])].sort((a, b) => a - b);
    Object.assign(slider, { max: steps.length - 1, value: steps.indexOf(size) });
    if (options)
      choices.forEach(
        ([option, values], place) => (selects[place].selectedIndex = Math.max(values.indexOf(options[option]), 0)),
      );
  }

  function read() {
    amount.textContent = slider.ariaValueText = label(steps[slider.value]);
    [slider.disabled, extras.hidden] = [!use.checked, !use.checked || !selects.length];
    const chosen = choices.map(([option, values], place) => [option, values[selects[place].selectedIndex]]);
    return use.checked && { [field]: steps[slider.value], ...Object.fromEntries(chosen) };
  }

  write({ [field]: start });
  return {
    name,
    kept,
    write,
    read,
    fieldset: element(
      "fieldset",
      { ariaLabel: name },
      element("label", {}, use, ` ${name}`),
      slider,
      amount,
      kept,
      extras,
    ),
  };
}

// The rejectors and the rule that the controls show. No rule asks for more votes than there are.
function read() {
  const chosen = controls.map((each) => [each.name, each.read()]).filter(([, options]) => options);
  for (const option of rule.options) option.disabled = Number(option.value) > chosen.length;
  if (rule.selectedOptions[0].disabled) rule.value = "intersection";
  rule.disabled = chosen.length < 2;
  return { rejectors: Object.fromEntries(chosen), rule: Number(rule.value) || rule.value };
}

// Gives the setting as the controls then hold it.
export function showSetting(setting) {
  for (const each of controls) each.write(setting.rejectors?.[each.name]);
  rule.value = setting.rule;
  rule.selectedIndex = Math.max(rule.selectedIndex, 0);
  return read();
}

export function showWantedLoss(loss) {
  if (document.activeElement !== wanted) wanted.value = loss ? +(100 * loss).toFixed(4) : "";
}

export function showReports(reports) {
  for (const { name, kept } of controls) {
    const report = reports[name];
    const time = report?.milliseconds < 0.01 ? "under 0.01" : report?.milliseconds.toFixed(2);
    kept.textContent = report ? `keeps ${count(report.count)} in ${time} ms` : "";
  }
}

function choose(setting) {
  amend({ setting });
  announce("ask");
}

export async function setUpControls(signal) {
  if (controls) return;
  const { schemas } = (await call("openapi.json", { signal })).components;
  controls = Object.entries(schemas.Rejectors.properties).map(([name, { anyOf }]) =>
    control(name, optionsOf(schemas[anyOf[0].$ref.split("/").pop()])),
  );
  byId("voters").replaceChildren(...controls.map((each) => each.fieldset));
  Object.assign(byId("controls"), { hidden: false, oninput: read, onchange: () => choose(read()) });
  byId("loss-form").onsubmit = (event) => {
    event.preventDefault();
    choose({ max_loss: +(wanted.valueAsNumber / 100).toFixed(6) });
  };
}
