// What the user has typed and chosen lives after the # of the address, which a browser never sends to a server.

let values = new URLSearchParams(location.hash.slice(1));
let saving;

export const get = (key) => values.get(key);
export const getAll = (key) => values.getAll(key);
export const getNumber = (key) => (/^\d{1,9}$/.test(get(key)) ? Number(get(key)) : null);

/** Change the state, and have the page follow. `null` removes a key. */
export function set(changes) {
  change(changes);
  // The address waits for a pause: browsers limit how often it may change, and a long one is slow to change.
  clearTimeout(saving);
  saving = setTimeout(save, 350);
  announce();
}

/** Like `set`, as a step that Back undoes. */
export function go(changes) {
  const before = `${values}`;
  save();
  change(changes);
  if (`${values}` !== before) history.pushState(null, "", `#${values}`);
  announce();
}

/** Write a default into the address, so that a bookmark means the same when the default has changed. */
export function setDefault(key, value) {
  if (values.has(key) || !value?.length) return;
  change({ [key]: value });
  save();
}

function change(changes) {
  for (const [key, value] of Object.entries(changes)) {
    values.delete(key);
    for (const each of [value ?? []].flat()) values.append(key, each);
  }
}

const announce = () => dispatchEvent(new Event("statechange"));

function save() {
  clearTimeout(saving);
  history.replaceState(null, "", `#${values}`);
}

addEventListener("popstate", () => {
  values = new URLSearchParams(location.hash.slice(1));
  announce();
});
