// Arithmetic on lists. An unknown counts as nothing here, so the caller must say where there was one.

const itself = (item) => item;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const sum = (items, of = itself) => items.reduce((total, item) => total + (of(item) ?? 0), 0);
export const greatest = (items, of = itself) => items.reduce((most, item) => Math.max(most, of(item) ?? 0), 0);

/** In rising times, the place of the last one up to `ms`, or else of the first. */
export function indexAt(times, ms) {
  const index = times.findLastIndex((time) => time <= ms);
  return Math.max(index, 0);
}
