// Builds the page's elements. Text only ever goes in as text.

export const byId = (id) => document.getElementById(id);

// Children that are false or empty are left out.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (text, onclick, properties) =>
  element("button", { type: "button", onclick, ...properties }, text);
export const span = (className, ...children) => element("span", { className }, ...children);
export const small = (...children) => children.some(Boolean) && element("small", {}, ...children);

// The page's policy allows no style attribute, but it does allow this.
export function styled(made, variables) {
  for (const [name, value] of Object.entries(variables)) made.style.setProperty(`--${name}`, value);
  return made;
}

// Letters act only while the focus is inside `area`, and never in place of typing.
export function onKeys(area, actions) {
  area.addEventListener("keydown", (event) => {
    const action = actions[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
    event.preventDefault();
    action(event);
  });
}

export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// News between parts of the page that do not know each other.
export const announce = (news) => dispatchEvent(new Event(`coversieve:${news}`));
export const when = (news, listener) => addEventListener(`coversieve:${news}`, () => listener());
