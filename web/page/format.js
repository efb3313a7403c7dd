// Figures and times as text. Times are shown in the store's zone, never the browser's.

import { store } from "./server.js";

const UNITS = ["MB", "GB", "TB", "PB"];
const TIME_UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 });
const zoneClocks = new Map();

export const count = new Intl.NumberFormat("en-US").format;
export const counted = (number, noun, plural = `${noun}s`) => `${count(number)} ${number === 1 ? noun : plural}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function size(mb) {
  const power = clamp(Math.floor(Math.log2(Math.abs(mb) || 1) / 10), 0, UNITS.length - 1);
  return mb === 0 ? "0" : `${Number((mb / 1024 ** power).toFixed(1))} ${UNITS[power]}`;
}

/** In its two largest units, as the terminal spells it. */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${Number((ms / 1000).toFixed(1))} s`;
  const [[large, largeMs], [small, smallMs]] = TIME_UNITS.filter(([, unitMs]) => unitMs <= ms);
  const rest = Math.floor((ms % largeMs) / smallMs);
  return `${Math.floor(ms / largeMs)} ${large}${rest ? ` ${rest} ${small}` : ""}`;
}

/** From the tables' UTC text. */
export const msOf = (text) => Date.parse(`${text.replace(" ", "T")}Z`);

/** A WHEN that means the same in any zone. */
export const whenOf = (ms) => new Date(Math.round(ms)).toISOString();

export const stamp = (ms) =>
  whenOf(ms + zoneOffset(ms))
    .slice(0, 23)
    .replace("T", " ");

/** Leaves out the day if the whole log has only one. */
export function clock(ms) {
  const days = new Set([...(store.span ?? []), ms].map((time) => stamp(time).slice(0, 10)));
  return stamp(ms).slice(days.size === 1 ? 11 : 0);
}

export function zoneOffset(ms) {
  if (store.zone === "UTC") return 0;
  const [, sign, hours, minutes] =
    /([+-])(\d\d):?(\d\d)/.exec(/^[+-]/.test(store.zone) ? store.zone : offsetName(ms)) ?? [];
  return sign ? Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) * 60_000 : 0;
}

function offsetName(ms) {
  if (!zoneClocks.has(store.zone)) {
    zoneClocks.set(store.zone, new Intl.DateTimeFormat("en-US", { timeZone: store.zone, timeZoneName: "longOffset" }));
  }
  return zoneClocks
    .get(store.zone)
    .formatToParts(ms)
    .find((part) => part.type === "timeZoneName").value;
}
