// Where the cursor and the visible span are, and every way to move them.

import { address, change, onJump } from "./address.js";
import { whenOf } from "./format.js";
import { clamp } from "./numbers.js";
import { ask, store } from "./server.js";

const NARROWEST_MS = 20;
const AUTO_PLAY_MS = 40_000;
const TICK_MS = 100;

/** @type {number | null} */
let cursor = null;
/** @type {{ timer: number, onStop: () => void } | null} */
let player = null;
let stepsOwed = 0;
let stepping = false;

/** The time under the cursor. It moves at once, before the server has answered. */
export const cursorMs = () => cursor ?? store.span[1];
export const isPlaying = () => player !== null;

/** A WHEN for the moment on show that will mean the same later, as `end`, `now` and a time of day will not. */
export function lastingWhen() {
  const { at = "" } = address();
  return /^@|^start$/.test(at) ? at : whenOf(cursorMs());
}

export function settleCursor(ms) {
  cursor = ms;
}

export function visibleSpan() {
  const [start, end] = (address().zoom ?? "").split(",").map((part) => Date.parse(part));
  const [first, last] = store.span;
  if (start < end && start < last && end > first) return [Math.max(start, first), Math.min(end, last)];
  return [first, Math.max(last, first + 1)];
}

export function seek(ms) {
  cursor = Math.round(clamp(ms, ...store.span));
  change({ at: cursor === store.span[1] ? null : whenOf(cursor) });
}

export function nudge(shareOfSpan) {
  const [start, end] = visibleSpan();
  seek(cursorMs() + Math.sign(shareOfSpan) * Math.max(1, Math.abs(shareOfSpan) * (end - start)));
}

/** Keys that are pressed while a step is under way add up. With `id`, only that entity's events count. */
export async function stepBy(events, id = "") {
  stepsOwed += events;
  if (stepping) return;
  stepping = true;
  while (stepsOwed) {
    const [by, from] = [stepsOwed, address().at];
    stepsOwed = 0;
    // A bad moment or a lost server is already on show.
    const next = await ask("step", { at: from, by, id }).catch(() => null);
    if (next && from === address().at) change(next);
  }
  stepping = false;
}

export function showSpan(start, end) {
  const [first, last] = store.span;
  const width = Math.max(end - start, NARROWEST_MS);
  const from = clamp(start, first, last - width);
  change({ zoom: width >= last - first ? null : `${whenOf(from)},${whenOf(from + width)}` });
}

export function zoomBy(factor, around = cursorMs()) {
  const [start, end] = visibleSpan();
  const pivot = clamp(around, start, end);
  if (factor > 1 || end - start > NARROWEST_MS)
    showSpan(pivot - (pivot - start) * factor, pivot + (end - pivot) * factor);
}

export const isInView = (ms) => ms === clamp(ms, ...visibleSpan());

export function bringIntoView(ms) {
  const [start, end] = visibleSpan();
  if (!isInView(ms)) showSpan(ms - (end - start) / 2, ms + (end - start) / 2);
}

/** `speed` gives how many times faster than life; without one, the visible span takes AUTO_PLAY_MS. */
export function play(speed, onStop) {
  if (cursorMs() >= store.span[1]) seek(visibleSpan()[0]);
  let then = performance.now();
  const timer = setInterval(() => {
    const [start, end] = visibleSpan();
    const now = performance.now();
    seek(cursorMs() + Math.max(1, (now - then) * (speed() || (end - start) / AUTO_PLAY_MS)));
    then = now;
    if (cursorMs() >= store.span[1]) stop();
  }, TICK_MS);
  player = { timer, onStop };
}

export function stop() {
  if (!player) return;
  const { timer, onStop } = player;
  player = null;
  clearInterval(timer);
  onStop();
}

onJump(stop);
