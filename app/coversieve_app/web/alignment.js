// Draws two chromagrams at right angles, and between them the path of their alignment.

import { clock } from "./dom.js";

const STRIP = 72;
const GAP = 6;
const MARGIN = 38;
const MOST_COLUMNS = 4096;

// One pixel for each frame and pitch, C at the bottom.
function picture(chroma, shift) {
  const width = Math.min(chroma.length, MOST_COLUMNS);
  const image = new ImageData(width, 12);
  for (let column = 0; column < width; column++) {
    chroma[Math.floor((column * chroma.length) / width)].forEach((energy, pitch) => {
      const row = 11 - ((pitch + shift) % 12);
      const level = energy / 255;
      image.data.set([14 + 236 * level ** 3, 30 + 205 * level, 48 + 130 * level, 255], 4 * (row * width + column));
    });
  }
  const canvas = new OffscreenCanvas(width, 12);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

export function drawAlignment(canvas, query, track, match) {
  const width = canvas.clientWidth;
  const height = Math.min(width, 400);
  const scale = window.devicePixelRatio;
  [canvas.width, canvas.height] = [width * scale, height * scale];
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.imageSmoothingEnabled = false;

  const corner = STRIP + GAP;
  const [across, down] = [width - corner - MARGIN, height - corner - MARGIN / 2];
  pen.drawImage(picture(query.chroma, match.transposition), corner, 0, across, STRIP);
  pen.save();
  pen.translate(STRIP, corner);
  pen.rotate(Math.PI / 2);
  pen.drawImage(picture(track.chroma, 0), 0, 0, down, STRIP);
  pen.restore();

  const [querySeconds, trackSeconds] = [query, track].map((each) => each.chroma.length / each.frame_rate);
  const x = (seconds) => corner + (across * seconds) / querySeconds;
  const y = (seconds) => corner + (down * seconds) / trackSeconds;
  const [[left, right], [top, bottom]] = [match.query_span.map(x), match.track_span.map(y)];
  pen.fillStyle = "#8881";
  pen.fillRect(corner, corner, across, down);
  pen.fillStyle = "#1aa39422";
  pen.fillRect(left, top, right - left, bottom - top);
  pen.beginPath();
  for (const [own, theirs] of match.path ?? []) pen.lineTo(x(own), y(theirs));
  Object.assign(pen, { strokeStyle: "#e8590c", lineWidth: 2.5, lineJoin: "round" });
  pen.stroke();

  Object.assign(pen, { fillStyle: getComputedStyle(canvas).color, font: "11px system-ui" });
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    pen.textAlign = "center";
    pen.fillText(clock(share * querySeconds), x(share * querySeconds), height - 4);
    pen.textAlign = "left";
    pen.fillText(clock(share * trackSeconds), corner + across + 5, y(share * trackSeconds) + 4);
  }
}
