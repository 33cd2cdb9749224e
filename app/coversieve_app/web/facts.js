// What the service offers and what its catalog holds, kept up to date.

import { call } from "./api.js";
import { announce, byId } from "./dom.js";
import { tell } from "./status.js";
import { counted } from "./words.js";

const POLL_MILLISECONDS = 5000;

export const facts = { service: null, catalog: null };
let [loading, isDown] = [null, false];

async function load() {
  const service = await call("v1/service");
  const earlier = facts.catalog;
  const catalog = service.committed_at === earlier?.committed_at ? earlier : await call("v1/catalog");
  Object.assign(facts, { service, catalog });
  tell(byId("facts"), `${counted(catalog.catalog_size, "track")}, version ${catalog.catalog_version}`);
  announce("facts");
  if (earlier && catalog !== earlier) announce("commit");
  if (isDown) announce("recovered");
  isDown = false;
}

export function refreshFacts() {
  loading ??= load()
    .catch((error) => {
      isDown = true;
      tell(byId("facts"), error.message, "error");
      throw error;
    })
    .finally(() => (loading = null));
  return loading;
}

// The header tells of a failure.
export const pollFacts = async () => document.hidden || refreshFacts().catch(() => {});

export function followFacts() {
  setInterval(pollFacts, POLL_MILLISECONDS);
  document.addEventListener("visibilitychange", pollFacts);
  pollFacts();
}
