// Asks for an API key, and keeps it once the service has accepted it.

import { apiKey, call, storageName } from "./api.js";
import { announce, byId, when } from "./dom.js";
import { facts, pollFacts } from "./facts.js";
import { runner } from "./status.js";

const [form, input] = [byId("key-form"), byId("key")];
const check = runner(byId("key-status"));

function ask() {
  if (!form.hidden) return;
  form.hidden = false;
  input.focus();
}

async function use(key, signal) {
  // A header cannot carry these at all.
  if (/[^ -~]/.test(key))
    throw new Error(
      "That API key was not accepted: it holds a curly quote, an invisible space or the like. Copy it again from plain text.",
    );
  const service = await call("v1/service", { key, signal });
  if (service.key === "none") throw new Error("That API key was not accepted.");
  sessionStorage.setItem(storageName("key"), key);
  [form.hidden, input.value] = [true, ""];
  announce("recovered");
  await pollFacts();
  byId(byId("review").hidden ? "search" : "heading").focus();
}

export function setUpKey() {
  form.onsubmit = (event) => {
    event.preventDefault();
    check("Checking…", (signal) => use(input.value.trim(), signal));
  };
  byId("change-key").onclick = () => (form.hidden ? ask() : (form.hidden = true));
  when("locked", ask);
  when("facts", () => (byId("change-key").hidden = !(apiKey() || facts.service.takes_writes)));
}
