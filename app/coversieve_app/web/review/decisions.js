// Records a decision, and keeps the catalog in step with it if that is wanted.

import { call, trackOf } from "../api.js";
import { featuresOf, update } from "../uploads.js";
import { baseName, titleOf } from "../words.js";
import { candidateOf } from "./checking.js";

// The random part keeps a file from ever replacing another track, and makes a retry harmless.
export const idInCatalog = (upload) => `uploads/${upload.id}/${baseName(upload.path)}`;

const write = (method, id, body) => call("v1/track", { method, parameters: { id }, body });

async function add(upload) {
  const track = await trackOf(candidateOf(upload).id);
  const [features, work_id] = [await featuresOf(upload), track.work_id || track.id];
  // If the reply is lost, the track may be there all the same.
  await update(upload, { added: "perhaps" });
  await write("PUT", idInCatalog(upload), { features, title: titleOf({ id: upload.path }), work_id });
  if (!track.work_id) await write("PATCH", track.id, { work_id });
  await update(upload, { added: "yes" });
}

async function withdraw(upload) {
  await write("DELETE", idInCatalog(upload)).catch((error) => error.kind === "unknown-track" || Promise.reject(error));
  await update(upload, { added: null });
}

let writing = Promise.resolve();

// `decision` is "confirmed", "rejected" or null. `onStored` is called once that is safe, and again after a write.
export async function decide(upload, decision, adds, onStored) {
  await update(upload, { decision, writeFault: null });
  onStored();
  // One at a time, so that a quick change of mind ends as it should.
  const turn = writing.then(async () => {
    const isConfirmed = upload.decision === "confirmed";
    try {
      if (isConfirmed && adds && upload.added !== "yes") await add(upload);
      if (!isConfirmed && upload.added) await withdraw(upload);
    } catch (error) {
      await update(upload, {
        writeFault: `${isConfirmed ? "Not added to" : "Not taken out of"} the catalog. ${error.message} Decide again to retry.`,
      });
    }
    onStored();
  });
  writing = turn.catch(() => {});
  return turn;
}
