// Plays chroma as tones, for a recording whose sound is not at hand.

const RATE = 8000;
const MIDDLE_C = 261.63;
const GLIDE = 0.08; // of a frame, so that a change of chord does not click

// Only the strongest pitches of a frame sound, or every chord would be a cluster.
function levels(frame = Array(12).fill(0)) {
  const strengths = frame.map((energy) => (energy / 255) ** 4).map((strength) => (strength < 0.05 ? 0 : strength));
  const total = Math.max(
    strengths.reduce((sum, strength) => sum + strength),
    2,
  );
  return strengths.map((strength) => (0.5 * strength) / total);
}

// A WAV file of the seconds from `start` to `end`, `shift` semitones up.
export function tones({ chroma, frame_rate }, shift, start, end) {
  const samples = new Int16Array(Math.ceil((end - start) * RATE));
  let [frame, before, now] = [-1, null, null];
  for (let place = 0; place < samples.length; place++) {
    const second = start + place / RATE;
    const position = second * frame_rate;
    if (Math.floor(position) !== frame) {
      frame = Math.floor(position);
      [before, now] = [levels(chroma[frame - 1]), levels(chroma[frame])];
    }
    const arrived = Math.min((position - frame) / GLIDE, 1);
    let sum = 0;
    for (let pitch = 0; pitch < 12; pitch++) {
      const level = before[pitch] + arrived * (now[pitch] - before[pitch]);
      if (!level) continue;
      const phase = 2 * Math.PI * MIDDLE_C * 2 ** (((pitch + shift) % 12) / 12) * second;
      // Small speakers need the octave above.
      sum += level * (Math.sin(phase) + 0.4 * Math.sin(2 * phase));
    }
    samples[place] = 32767 * sum;
  }
  return asWav(samples);
}

function asWav(samples) {
  const size = samples.byteLength;
  const [longs, shorts] = [Uint32Array, Uint16Array].map(
    (Kind) =>
      (...values) =>
        Kind.from(values),
  );
  const format = ["fmt ", longs(16), shorts(1, 1), longs(RATE, 2 * RATE), shorts(2, 16)];
  return new Blob(["RIFF", longs(36 + size), "WAVE", ...format, "data", longs(size), samples], { type: "audio/wav" });
}
