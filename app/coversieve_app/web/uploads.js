// The files given to the page. The browser stores their features, results and decisions.
// Their sound is not stored: it can be played until the page is left, or once they are dropped again.

import { call, storageName } from "./api.js";
import { facts } from "./facts.js";
import { count } from "./words.js";

const [files, analysing] = [new Map(), new Map()];
let database;

const outcomeOf = (request) =>
  new Promise((resolve, reject) =>
    Object.assign(request, { onsuccess: () => resolve(request.result), onerror: () => reject(request.error) }),
  );

function open() {
  const request = indexedDB.open(storageName("uploads"));
  request.onupgradeneeded = () => ["uploads", "features"].forEach((name) => request.result.createObjectStore(name));
  return outcomeOf(request);
}

// Gives what `work` does, once its changes are stored.
async function transaction(mode, work) {
  try {
    const begun = (await (database ??= open())).transaction(["uploads", "features"], mode);
    const ended = new Promise((resolve, reject) =>
      Object.assign(begun, { oncomplete: resolve, onabort: () => reject(begun.error) }),
    );
    const [outcome] = await Promise.all([work(begun.objectStore("uploads"), begun.objectStore("features")), ended]);
    return outcome;
  } catch (error) {
    throw new Error(`This browser cannot store the page's data (${error?.name}). Allow it to, or free some space.`);
  }
}

export const allUploads = () => transaction("readonly", (uploads) => outcomeOf(uploads.getAll()));
export const uploadOf = (id) => transaction("readonly", (uploads) => outcomeOf(uploads.get(id)));
export const fileOf = (upload) => files.get(upload.id);

const newId = () =>
  [...crypto.getRandomValues(new Uint8Array(6))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

// A file that was given before keeps its row, and is tried again if it failed.
export function remember(given) {
  return transaction("readwrite", async (uploads) => {
    const known = new Map((await outcomeOf(uploads.getAll())).map((upload) => [upload.stamp, upload]));
    return given.map(({ file, path }) => {
      const stamp = JSON.stringify([path, file.size, file.lastModified]);
      const upload = known.get(stamp) ?? { id: newId(), stamp, path };
      if (upload.result?.fault) delete upload.result;
      uploads.put(upload, upload.id);
      files.set(upload.id, file);
      return upload;
    });
  });
}

// Only `changes` are written, so that another tab's decisions stay. `upload` is brought up to date.
export function update(upload, changes) {
  return transaction("readwrite", async (uploads) => {
    const stored = await outcomeOf(uploads.get(upload.id));
    Object.assign(upload, stored, changes);
    if (stored) uploads.put(upload, upload.id);
  });
}

export function forget(some) {
  return transaction("readwrite", (...stores) => some.forEach(({ id }) => stores.forEach((store) => store.delete(id))));
}

async function analyse(upload) {
  const [file, most] = [fileOf(upload), facts.service.upload_bytes];
  const mebibytes = (bytes) => `${count(Math.ceil(bytes / 2 ** 20))} MiB`;
  if (!file) throw new Error("The page was left before this file was read. Drop it again.");
  if (file.size > most)
    throw new Error(
      `The file has ${mebibytes(file.size)}, and the service takes ${mebibytes(most)}. Convert it to FLAC or Opus, or split it.`,
    );
  // Sending a file that has gone would fail just as a silent service does.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error("The file cannot be read: it has been moved or changed. Drop it again.");
    });
  const features = await call("v1/features", { body: file });
  await transaction(
    "readwrite",
    async (uploads, store) => (await outcomeOf(uploads.count(upload.id))) && store.put(features, upload.id),
  );
  return features;
}

// A file is sent once, whichever views ask for it.
export async function featuresOf(upload) {
  const { id } = upload;
  const stored = await transaction("readonly", (_, features) => outcomeOf(features.get(id)));
  if (!stored && !analysing.has(id))
    analysing.set(
      id,
      analyse(upload).finally(() => analysing.delete(id)),
    );
  return stored ?? analysing.get(id);
}
