// A prune as a command to paste into a shell.

import { apiKey } from "../api.js";
import { element } from "../dom.js";

// A terminal would obey these as they are pasted, even between quotes.
const CONTROLS = /[\x00-\x1f\x7f-\x9f]/g;

const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;
const json = (value) =>
  JSON.stringify(value).replace(CONTROLS, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`);

function command({ fields, fileName }, options) {
  const key = apiKey() ? ` -H "Authorization: Bearer \${COVERSIEVE_API_KEY:?set it to your API key}"` : "";
  const curl = (path) => `curl -sS ${quoted(new URL(path, location.href).href)}${key}`;
  const prune = `${curl("v1/prune")} \\\n  -H 'Content-Type: application/json'`;
  if (!fields.features) return `${prune} \\\n  -d ${quoted(json({ ...fields, ...options }))}`;
  const file = `./${fileName}`.split(CONTROLS).map(quoted).join("?");
  const body = [
    `printf %s '{"features":'`,
    `${curl("v1/features")} --data-binary @- < ${file}`,
    `printf %s ${quoted(`,${json(options).slice(1)}`)}`,
  ];
  return `{ ${body.join(";\n  ")}; } |\n${prune} -d @-`;
}

export function curlSection(query, options) {
  const notes = [
    apiKey() && "First set the variable COVERSIEVE_API_KEY to your key.",
    query.fields.features && "Run it in the folder that holds the file.",
  ].filter(Boolean);
  return [
    element("h3", {}, "The same with curl"),
    ...notes.map((note) => element("p", { className: "quiet" }, note)),
    element("pre", { id: "curl" }, command(query, options)),
  ];
}
