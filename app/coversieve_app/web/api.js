// Calls the service, with the API key if there is one.

import { byId, tell } from "./dom.js";

export const apiKey = () => sessionStorage.getItem("coversieve-key");

export async function call(path, body, signal) {
  const headers = apiKey() ? { Authorization: `Bearer ${apiKey()}` } : {};
  if (body && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const reply = await fetch(path, { method: body ? "POST" : "GET", headers, body, signal }).catch(() => {
    throw new Error("The service does not answer. Check that it is running, and try again.");
  });
  if (reply.ok) return reply.json();
  if (reply.status === 401) {
    byId("key-form").hidden = false;
    byId("key").focus();
    throw new Error(apiKey() ? "That API key was not accepted." : "Enter an API key above.");
  }
  const problem = await reply.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The service answered ${reply.status}. Try again.`);
}

// Runs one piece of work at a time, and tells how it goes. A newer one cancels the older.
export function runner(status) {
  let current;
  return async (busy, work) => {
    current?.abort();
    const { signal } = (current = new AbortController());
    tell(status, busy, "busy");
    try {
      const outcome = await work(signal);
      if (!signal.aborted) tell(status, outcome);
    } catch (error) {
      if (!signal.aborted) tell(status, error.message, "error");
    }
  };
}

export const featuresOf = (id) => call(`v1/track/features?${new URLSearchParams({ id })}`);
