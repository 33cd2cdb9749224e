// A query has a `name`, the `fields` that a request holds, and a way to get its `recording`.

import { call, trackOf } from "./api.js";
import { featuresOf, fileOf, uploadOf } from "./uploads.js";
import { baseName, spaced, titleOf } from "./words.js";

export function trackQuery(track) {
  const name = [titleOf(track), track.artist].filter(Boolean).join(" · ");
  const recording = async (signal) => ({
    name,
    id: track.id,
    features: await call("v1/track/features", { parameters: { id: track.id }, signal }),
  });
  return { name, fileName: baseName(track.id), fields: { track_id: track.id }, recording };
}

const uploadName = (upload) => spaced(baseName(upload.path));

export async function uploadQuery(upload) {
  const [name, features] = [uploadName(upload), await featuresOf(upload)];
  return {
    name,
    fileName: baseName(upload.path),
    fields: { features },
    recording: async () => ({ name, features, file: fileOf(upload) }),
  };
}

// The one that an address names. `onName` is told its name as early as that is known.
export async function queryAt({ track, file, lyrics }, onName, signal) {
  if (lyrics) return { name: `“${lyrics}”`, fields: { lyrics } };
  if (track) return trackQuery(await trackOf(track, signal));
  const upload = await uploadOf(file);
  if (!upload) throw new Error("This address names a file that this browser does not hold. Drop the file again.");
  onName(uploadName(upload));
  return uploadQuery(upload);
}
