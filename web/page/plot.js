// What charts in time are made of: scales, round times, and paths for values that hold until they change.

import { byId } from "./dom.js";
import { offsetIfRepeated, whenOf, zoneOffset } from "./format.js";
import { clamp } from "./numbers.js";

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const TICK_STEPS = [
  [1, 2, 5, 10, 20, 50, 100, 200, 500],
  [1, 2, 5, 10, 15, 30].map((many) => many * SECOND),
  [1, 2, 5, 10, 15, 30].map((many) => many * MINUTE),
  [1, 2, 3, 6, 12].map((many) => many * HOUR),
  [1, 2, 7, 14, 28, 91, 182, 364].map((many) => many * DAY),
].flat();
const dayText = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric", timeZone: "UTC" }).format;

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS(byId("usage").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Maps the first range onto the second, and keeps within it. */
export function scale([from, to], [low, high]) {
  return (value) => low + clamp((value - from) / (to - from || 1), 0, 1) * (high - low);
}

/** Round times of the store's zone, each with its label. An hour that the clocks repeat gets its ticks twice. */
export function timeTicks([start, end], most) {
  const wanted = (end - start) / Math.max(most, 3);
  const step = TICK_STEPS.find((one) => one >= wanted) ?? Math.ceil(wanted / DAY) * DAY;
  const ticks = [];
  for (const offset of new Set([0, 1, 2, 3, 4].map((quarter) => zoneOffset(start + ((end - start) * quarter) / 4)))) {
    for (let ms = Math.ceil((start + offset) / step) * step - offset; ms <= end; ms += step) {
      if (zoneOffset(ms) === offset) ticks.push({ ms, text: tickText(ms + offset) + offsetIfRepeated(ms) });
    }
  }
  return ticks.sort((one, other) => one.ms - other.ms);
}

function tickText(localMs) {
  const text = whenOf(localMs);
  if (localMs % SECOND) return text.slice(16, 23);
  if (localMs % MINUTE) return text.slice(11, 19);
  return localMs % DAY ? text.slice(11, 16) : dayText(localMs);
}

/** A line through heights that each hold from one edge to the next. It breaks where one is null. */
export function stepLine(edges, heights) {
  const steps = heights.map((y, index) => {
    if (y === null) return "";
    return `${index && heights[index - 1] !== null ? "V" : `M${edges[index]},`}${y}H${edges[index + 1]}`;
  });
  return steps.join("");
}

/** The area between two such lines. */
export function stepArea(edges, lows, highs) {
  const back = lows.map((y, index) => `V${y}H${edges[index]}`).reverse();
  return highs.length ? `${stepLine(edges, highs)}${back.join("")}Z` : "";
}

/**
 * Gives each layer the `lows` and `highs` between which it lies on those before it.
 * @template {{ values: Figure[] }} Layer
 * @param {Layer[]} layers
 */
export function stacked(layers) {
  let highs = layers[0]?.values.map(() => 0);
  return layers.map((layer) => {
    const lows = highs;
    highs = lows.map((low, index) => low + (layer.values[index] ?? 0));
    return { ...layer, lows, highs };
  });
}
