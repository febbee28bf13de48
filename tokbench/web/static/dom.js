// Users' text enters the page only as text nodes, or in HTML that the server has escaped.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** Fill a menu with names, and return the one that it ends up on. */
export function fillMenu(menu, names, wanted) {
  if (names.length !== menu.length || names.some((name, index) => menu[index].value !== name)) {
    menu.replaceChildren(...names.map((name) => new Option(name, name)));
  }
  menu.value = names.includes(wanted) ? wanted : names[0];
  return menu.value;
}

/** Hear what is typed, but not the half-made syllables of an input method. */
export function onTyped(field, listener) {
  field.addEventListener("input", (event) => event.isComposing || listener(field.value));
  field.addEventListener("compositionend", () => listener(field.value));
}
