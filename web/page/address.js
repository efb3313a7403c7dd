// The address is the page's state: the moment, the view, the selection and the zoom.

import { targetOf } from "./dom.js";

const KEPT_BETWEEN_VIEWS = ["at", "zoom"];
// Browsers refuse a page that rewrites its address on every frame of a drag.
const WRITE_EVERY_MS = 350;

const listeners = [];
let current = parse(location.search);
/** @type {number | undefined} */
let cooling;

export const address = () => current;
export const onAddress = (listener) => listeners.push(listener);

/** A link to another view of the same moment. */
export function viewHref(view) {
  return href({ ...Object.fromEntries(KEPT_BETWEEN_VIEWS.map((name) => [name, current[name]])), ...view });
}

/** A link to this view with some things changed. */
export const changedHref = (changes) => href({ ...current, ...changes });

/** Changes the address without a step in the browser's history. */
export function change(changes) {
  show(parse(changedHref(changes)));
  if (cooling === undefined) write();
}

export function go(target) {
  write();
  const before = current;
  if (target !== href(current)) history.pushState(null, "", target);
  show(parse(target));
  if (before.view !== current.view || before.id !== current.id) scrollTo(0, 0);
}

function write() {
  clearTimeout(cooling);
  cooling = undefined;
  if (href(parse(location.search)) === href(current)) return;
  history.replaceState(null, "", href(current));
  cooling = setTimeout(write, WRITE_EVERY_MS);
}

function show(next) {
  current = next;
  for (const listener of listeners) listener();
}

function parse(search) {
  return Object.fromEntries(new URLSearchParams(search));
}

function href(state) {
  const query = new URLSearchParams(Object.entries(state).filter(([, value]) => value != null && value !== ""));
  return `?${query.toString().replace(/%3A|%40|%2C/g, decodeURIComponent)}`;
}

addEventListener("popstate", () => show(parse(location.search)));
addEventListener("click", (click) => {
  const link = targetOf(click).closest("a[href^='?']");
  if (!link || click.ctrlKey || click.metaKey || click.shiftKey || click.altKey) return;
  click.preventDefault();
  go(link.getAttribute("href"));
});
