// Calls the service, and turns whatever goes wrong into a sentence.

import { announce } from "./dom.js";

const SECOND = 1000;
const [CHECK_EVERY, PATIENCE, LONGEST_CALL] = [4 * SECOND, 8 * SECOND, 1800 * SECOND];
const RETRIES = 3;
const SILENT = "The service does not answer. Check that it is running.";
const CUT_OFF = "The upload was cut off, though the service answers. A proxy may limit the size of uploads.";
const BY_STATUS = {
  413: "This is more than the proxy in front of the service takes. Raise its limit on uploads.",
  502: SILENT,
  504: SILENT,
};

// Several services may share one origin behind a proxy, and with it the browser's storage.
export const storageName = (name) => `coversieve ${location.pathname} ${name}`;
export const apiKey = () => sessionStorage.getItem(storageName("key"));

class Failure extends Error {
  constructor(message, status = 503, type = "") {
    super(message);
    this.status = status;
    this.kind = type.replace("urn:coversieve:", "");
    // Whether the same request may succeed later.
    this.mayPass = status >= 500 || [401, 408, 429].includes(status);
  }
}

let probe = null;

// Real work can take minutes, but a live service answers its probe meanwhile.
function isAlive() {
  probe ??= fetch("livez", { cache: "no-store", signal: AbortSignal.timeout(PATIENCE) })
    .then(
      (reply) => reply.ok,
      () => false,
    )
    .finally(() => (probe = null));
  return probe;
}

async function exchange(url, request, signal) {
  const frozen = new AbortController();
  const watch = setInterval(async () => (await isAlive()) || frozen.abort(), CHECK_EVERY);
  try {
    const signals = [frozen.signal, AbortSignal.timeout(LONGEST_CALL), signal].filter(Boolean);
    const reply = await fetch(url, { ...request, signal: AbortSignal.any(signals) });
    return [reply, await reply.blob()];
  } catch {
    signal?.throwIfAborted();
    // A proxy may hang up on a body that is too large, before the browser has read why.
    const isCutOff = request.body instanceof Blob && !frozen.signal.aborted && (await isAlive());
    throw isCutOff ? new Failure(CUT_OFF, 408) : new Failure(SILENT);
  } finally {
    clearInterval(watch);
  }
}

// `body` is a file, or else is sent as JSON. Gives the reply's bytes.
export async function fetched(path, { parameters, body, method = body ? "POST" : "GET", key = apiKey(), signal } = {}) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  if (body && !(body instanceof Blob)) [headers["Content-Type"], body] = ["application/json", JSON.stringify(body)];
  const url = parameters ? `${path}?${new URLSearchParams(parameters)}` : path;
  for (let attempt = 0; ; attempt++) {
    const [reply, content] = await exchange(url, { method, headers, body, cache: "no-store" }, signal);
    if (reply.ok) return content;
    const failure = await failureOf(reply.status, content, key);
    if (failure.kind !== "overloaded" || attempt === RETRIES) throw failure;
    await new Promise((resume) => setTimeout(resume, SECOND));
  }
}

async function failureOf(status, content, key) {
  if (status === 401) {
    if (key === apiKey()) announce("locked");
    return new Failure(key ? "That API key was not accepted." : "Enter an API key above.", status);
  }
  const problem = content.type.includes("problem+json") ? JSON.parse(await content.text()) : {};
  return new Failure(problem.detail ?? BY_STATUS[status] ?? `The service answered ${status}.`, status, problem.type);
}

export async function call(path, options) {
  const content = await fetched(path, options);
  if (!content.type.includes("json"))
    throw new Failure("The reply is not coversieve's. If a proxy wants you to sign in, reload the page.");
  const text = await content.text();
  options?.signal?.throwIfAborted();
  return JSON.parse(text);
}

export const trackOf = (id, signal) => call("v1/track", { parameters: { id }, signal });
