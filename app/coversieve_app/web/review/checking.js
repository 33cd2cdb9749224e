// Finds each file's likeliest works. A result has those `candidates`, or a `fault`.

import { filters } from "../filters.js";
import { matchesOf } from "../matches.js";
import { uploadQuery } from "../query.js";
import { update } from "../uploads.js";

const AT_ONCE = 2;
const WORKS = 5;
const ONE_SONG_SECONDS = 300;
const OUTAGES = [401, 502, 503];

export const candidateOf = (upload) => upload.result?.candidates?.[upload.choice ?? 0];

// A decision stands for the result that it was made on, whatever the filters are now.
export const isDue = (upload) =>
  !upload.result || (!upload.decision && upload.result.filters !== JSON.stringify(filters()));

// Two works that are found in different parts of a long recording.
function mayHoldSeveral(candidates) {
  const spans = candidates.filter((each) => each.is_cover).map((each) => each.query_span);
  return spans.some(([, end]) => end > ONE_SONG_SECONDS) && spans.some(([start]) => spans.some(([, end]) => end <= start));
}

async function resultOf(upload, signal) {
  try {
    const { works, matches, too_short } = await matchesOf(await uploadQuery(upload), { top: WORKS }, signal);
    const best = ({ tracks, verdict, probability }) => ({
      ...matches.find((match) => match.id === tracks[0]),
      verdict,
      probability,
    });
    const candidates = works.map(best);
    return { candidates, isTooShort: too_short, mayHoldSeveral: mayHoldSeveral(candidates) };
  } catch (error) {
    // An outage is not the file's fault, and would only fail all the others too.
    if (OUTAGES.includes(error.status) || signal.aborted) throw error;
    return { fault: error.message };
  }
}

export async function check(uploads, onChecked, signal) {
  const [waiting, used] = [uploads.values(), JSON.stringify(filters())];
  async function work() {
    for (const upload of waiting) {
      const result = await resultOf(upload, signal);
      signal.throwIfAborted();
      await update(upload, { result: { ...result, filters: used }, choice: 0 });
      onChecked(upload);
    }
  }
  const outcomes = await Promise.allSettled(Array.from({ length: AT_ONCE }, work));
  for (const { status, reason } of outcomes) if (status === "rejected") throw reason;
}
