// Figures and times as text. Times are shown in the store's zone, never the browser's.

import { clamp } from "./numbers.js";
import { store } from "./server.js";

const UNITS = ["MB", "GB", "TB", "PB"];
const TIME_UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 });
// No zone changes its offset within a quarter of an hour.
const QUARTER_MS = 900_000;
const HALF_DAY_MS = 43_200_000;
const offsets = new Map();
const zoneClocks = new Map();

export const count = new Intl.NumberFormat("en-US").format;
export const counted = (number, noun, plural = `${noun}s`) => `${count(number)} ${number === 1 ? noun : plural}`;
export const percent = (share) => `${Math.round(100 * share)}%`;

export function size(mb) {
  const power = clamp(Math.floor(Math.log2(Math.abs(mb) || 1) / 10), 0, UNITS.length - 1);
  return mb === 0 ? "0" : `${Number((mb / 1024 ** power).toFixed(1))} ${UNITS[power]}`;
}

/** In its two largest units, as the terminal spells it. Beside a sentence that has the same figure, without fractions. */
export function duration(ms, fractions = true) {
  if (ms < 1000) return fractions ? `${Math.round(ms)} ms` : "less than 1 s";
  if (ms < 60_000) return `${fractions ? Math.floor(ms / 100) / 10 : Math.floor(ms / 1000)} s`;
  const [[large, largeMs], [small, smallMs]] = TIME_UNITS.filter(([, unitMs]) => unitMs <= ms);
  const rest = Math.floor((ms % largeMs) / smallMs);
  return `${Math.floor(ms / largeMs)} ${large}${rest ? ` ${rest} ${small}` : ""}`;
}

/** From the tables' UTC text. */
export const msOf = (text) => Date.parse(`${text.replace(" ", "T")}Z`);

/** A WHEN that means the same in any zone. */
export const whenOf = (ms) => new Date(Math.round(ms)).toISOString();

/** As the clock takes it back. */
export function stamp(ms) {
  const local = whenOf(ms + zoneOffset(ms));
  return `${local.slice(0, 10)} ${local.slice(11, 23)}${offsetIfRepeated(ms)}`;
}

/** Leaves out the day if the whole log has only one. */
export function clock(ms) {
  const days = new Set([...(store.span ?? []), ms].map((time) => stamp(time).slice(0, 10)));
  return stamp(ms).slice(days.size === 1 ? 11 : 0);
}

export const clockToTheSecond = (ms) => clock(ms).replace(/\.\d+/, "");

/** In the hour that comes twice when the clocks go back, a time needs its offset, such as "+02:00". */
export function offsetIfRepeated(ms) {
  const own = zoneOffset(ms);
  const others = [zoneOffset(ms - HALF_DAY_MS), zoneOffset(ms + HALF_DAY_MS)].filter((other) => other !== own);
  if (!others.some((other) => zoneOffset(ms + own - other) === other)) return "";
  return `${own < 0 ? "-" : "+"}${whenOf(Math.abs(own)).slice(11, 16)}`;
}

export function zoneOffset(ms) {
  if (store.zone === "UTC") return 0;
  const key = `${store.zone} ${Math.floor(ms / QUARTER_MS)}`;
  if (!offsets.has(key)) offsets.set(key, offsetMs(/^[+-]/.test(store.zone) ? store.zone : offsetName(ms)));
  return offsets.get(key);
}

function offsetMs(name) {
  const [, sign, hours, minutes] = /([+-])(\d\d):?(\d\d)/.exec(name) ?? [];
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
