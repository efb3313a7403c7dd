// The address is the page's state: the moment, the view, the selection and the zoom.

import { targetOf } from "./dom.js";

const KEPT_BETWEEN_VIEWS = ["at", "zoom"];
// Browsers refuse a page that rewrites its address on every frame of a drag.
const WRITE_EVERY_MS = 350;

const listeners = [];
const jumpListeners = [];
/** By view, how it was left, so that its tab leads back there. */
const leftAs = new Map();
let current = parse(location.search);
/** @type {number | undefined} */
let cooling;

export const address = () => current;
export const onAddress = (listener) => listeners.push(listener);
/** For when a link or the browser's history leads to another moment. */
export const onJump = (listener) => jumpListeners.push(listener);

/** A link to another view of the same moment. */
export function viewHref(view) {
  return href({ ...Object.fromEntries(KEPT_BETWEEN_VIEWS.map((name) => [name, current[name]])), ...view });
}

export function tabHref(view) {
  return !current.id && current.view === view ? href(current) : viewHref({ ...leftAs.get(view), view });
}

/** A link to an application, node or the like. Without `at`, at the same moment. */
export const idHref = (id, at = current.at) => viewHref({ id, at });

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
  jump(parse(target));
  if (before.view !== current.view || before.id !== current.id) scrollTo(0, 0);
}

function write() {
  clearTimeout(cooling);
  cooling = undefined;
  if (href(parse(location.search)) === href(current)) return;
  history.replaceState(null, "", href(current));
  cooling = setTimeout(write, WRITE_EVERY_MS);
}

function jump(next) {
  if (next.at !== current.at) for (const listener of jumpListeners) listener();
  show(next);
}

function show(next) {
  const own = Object.entries(current).filter(([name]) => !KEPT_BETWEEN_VIEWS.includes(name));
  if (!current.id && (next.id || next.view !== current.view)) leftAs.set(current.view, Object.fromEntries(own));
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

addEventListener("popstate", () => jump(parse(location.search)));
addEventListener("click", (click) => {
  const link = targetOf(click).closest("a[href^='?']");
  if (!link || click.ctrlKey || click.metaKey || click.shiftKey || click.altKey) return;
  click.preventDefault();
  go(link.getAttribute("href"));
});

/** Keeps a field's value in the address. Returns the function that shows it there, and gives it. */
export function bound(field, name, usual = "") {
  const isBox = field.type === "checkbox";
  field.addEventListener("input", () => {
    const value = isBox ? field.checked && "1" : field.value;
    change({ [name]: value && value !== usual ? value : null });
  });
  return () => {
    const value = current[name] ?? usual;
    if (isBox) field.checked = Boolean(value);
    else if (field.value !== value) field.value = value;
    return value;
  };
}
