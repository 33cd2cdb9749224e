// Builds the page's elements. Text only ever goes in as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child));
  return made;
}

export function tell(status, text, state = "") {
  status.textContent = text;
  status.dataset.state = state;
}

export function nameOf(track) {
  const details = [track.artist, track.title && track.id, track.work_id && `work ${track.work_id}`].map((text) => text && element("small", {}, text));
  return element("span", { className: "name" }, track.title || track.id, ...details);
}

export const count = (number) => number.toLocaleString("en");
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

export function clock(seconds) {
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}
