// Where a recording's sound comes from. A sound gives the clip, {url, start, end}, that holds a second.

import { fetched } from "../api.js";
import { facts } from "../facts.js";
import { tones } from "./tones.js";

const CLIP_SECONDS = 30;
const RETRY_MILLISECONDS = 2000;

export const lengthOf = ({ features }) => features.chroma.length / features.frame_rate;

// `signal` ends the life of everything that is made here.
function urlOf(blob, signal) {
  signal.throwIfAborted();
  const url = URL.createObjectURL(blob);
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  return url;
}

function inClips(length, make, signal) {
  const clips = new Map();
  async function clipFrom(start) {
    const end = Math.min(start + CLIP_SECONDS, length);
    try {
      return { url: urlOf(await make(start, end), signal), start, end };
    } catch (error) {
      // Not at once, or fetching ahead would ask again in every frame.
      setTimeout(() => clips.delete(start), RETRY_MILLISECONDS);
      throw error;
    }
  }
  return (second) => {
    const start = CLIP_SECONDS * Math.floor(Math.max(Math.min(second, length - 0.1), 0) / CLIP_SECONDS);
    if (!clips.has(start)) clips.set(start, clipFrom(start));
    return clips.get(start);
  };
}

export const tonesOf = (recording, shift, signal) =>
  inClips(lengthOf(recording), (start, end) => tones(recording.features, shift, start, end), signal);

async function ofFile(recording, signal) {
  if (!recording.file) return { lack: "Drop the file again to hear its own sound." };
  const clip = { url: urlOf(recording.file, signal), start: 0, end: lengthOf(recording) };
  const isPlayable = await new Promise((tell) =>
    Object.assign(new Audio(clip.url), {
      preload: "metadata",
      onloadedmetadata: () => tell(true),
      onerror: () => tell(false),
    }),
  );
  return isPlayable ? { sound: async () => clip } : { lack: "This browser cannot play the file." };
}

async function ofCatalog(recording, from, signal) {
  if (!facts.service.audio) return { lack: "To hear indexed audio files, serve with --audio." };
  const excerpt = (start, end) => fetched("v1/track/audio", { parameters: { id: recording.id, start, end }, signal });
  const sound = inClips(lengthOf(recording), excerpt, signal);
  try {
    await sound(from);
    return { sound };
  } catch (error) {
    if (error.status === 422) return { lack: error.message };
    throw error;
  }
}

// A recording's own `sound`, ready at the second `from`, or else the cause of its `lack`.
export const audioOf = (recording, from, signal) =>
  recording.id ? ofCatalog(recording, from, signal) : ofFile(recording, signal);
