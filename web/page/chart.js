// Draws usage over time: a band for each queue, and under them pending memory and the rate of events.

import { idLink, memory } from "./components.js";
import { h } from "./dom.js";
import { clock, size } from "./format.js";
import { greatest, indexAt, sum } from "./numbers.js";
import { scale, stacked, stepArea, stepLine, svg, timeTicks } from "./plot.js";

export const MARGIN = { left: 62, right: 10, bottom: 17 };
const STRIP_PX = 15;

/** @param {Usage} usage */
export function drawUsage(element, usage, span) {
  const { width, height } = element.getBoundingClientRect();
  const hasPending = usage.pending_mb.some((mb) => mb !== null);
  const bottom = height - MARGIN.bottom;
  const floor = bottom - STRIP_PX * (hasPending ? 2 : 1);
  const topMb = Math.max(peakOf(usage), showsCapacity(usage) ? capacityOf(usage) : 0);
  const [left, right] = [MARGIN.left, width - MARGIN.right];
  const [x, y] = [scale(span, [left, right]), scale([0, topMb], [floor, 6])];
  const frame = { span, left, right, floor, bottom, x, y };

  const [start, end] = usage.window;
  const edgesOf = (times) => [...times, end].map(x);
  const edges = edgesOf(usage.times);
  const capacity = usage.capacity.values.map((mb) => (mb === null ? null : y(mb)));
  const slices = usage.activity.map((_, index) => start + ((end - start) * index) / usage.activity.length);
  const parts = [
    axes(frame, topMb),
    hatching(frame, edges, usage.used_mb),
    bands(frame, edges, usage),
    // The outline keeps a spike visible that is narrower than a pixel.
    svg("path", { class: "outline", d: stepLine(edges, usage.stacked_mb.map(y)) }),
    showsCapacity(usage) && svg("path", { class: "capacity", d: stepLine(edgesOf(usage.capacity.times), capacity) }),
    hasPending && strip(frame, "pending", edges, usage.pending_mb, floor + STRIP_PX),
    strip(frame, "events", edgesOf(slices), usage.activity, bottom),
  ];
  element.replaceChildren(svg("g", {}, parts));
}

/** @param {Usage} usage */
export function legendOf(usage) {
  const entries = layersOf(usage)
    .reverse()
    .map(({ queue, colour }) =>
      h("li", h(`i.swatch.${colour}`), queue ? idLink(queue, shortName(queue, usage)) : restName(usage)),
    );
  if (showsCapacity(usage)) entries.unshift(h("li", h("i.swatch.capacity"), "cluster"));
  if (showsUnknown(usage)) entries.push(h("li", h("i.swatch.hatched"), "unknown; at least this"));
  return [h("div.quiet", { title: usage.queue }, titleOf(usage)), h("ul", entries)];
}

/** @param {Usage} usage */
export function describeAt(usage, ms) {
  const index = indexAt(usage.times, ms);
  const line = (name, mb, swatch) =>
    h(
      "div",
      h("span", swatch && h(`i.swatch.${swatch}`), name),
      h("span", swatch && usage.used_mb[index] === null && "≥ ", memory(mb)),
    );
  return [
    h("b", clock(ms)),
    layersOf(usage)
      .reverse()
      .map(({ queue, colour, values }) =>
        line(queue ? shortName(queue, usage) : restName(usage), values[index], colour),
      ),
    line("used", usage.used_mb[index]),
    line("pending", usage.pending_mb[index]),
    line("cluster", usage.capacity.values[indexAt(usage.capacity.times, ms)]),
  ];
}

/**
 * The bands, and on top of them whatever else the queue holds.
 * @param {Usage} usage
 */
function layersOf(usage) {
  const layers = usage.bands.map(({ queue, used_mb }, index) => ({ queue, colour: `band-${index}`, values: used_mb }));
  const rest = usage.stacked_mb.map((mb, index) => mb - sum(layers, ({ values }) => values[index]));
  return rest.some((mb) => mb > 0) ? [...layers, { queue: null, colour: "band-rest", values: rest }] : layers;
}

/** @param {Usage} usage */
function titleOf({ queue }) {
  return queue === "root" ? "Memory by queue" : `Memory in ${queue}`;
}

/** @param {Usage} usage */
function restName({ bands, unknown_queues: unknownQueues }) {
  if (unknownQueues || bands.some((band) => band.used_mb.includes(null))) return "other or unknown queue";
  return bands.length ? "others" : "used";
}

const shortName = (queue, usage) =>
  queue === usage.queue ? queue.split(".").pop() : queue.slice(usage.queue.length + 1);
const capacityOf = (usage) => greatest(usage.capacity.values);
const peakOf = (usage) => greatest(usage.stacked_mb);

/** @param {Usage} usage */
function showsUnknown({ times, used_mb: usedMb, window: [start, end] }) {
  const unknownMs = times.map((ms, index) => (usedMb[index] === null ? (times[index + 1] ?? end) - ms : 0));
  return sum(unknownMs) > (end - start) / 200;
}

/**
 * A cluster far bigger than the usage would flatten the bands.
 * @param {Usage} usage
 */
function showsCapacity(usage) {
  const capacity = capacityOf(usage);
  return capacity > 0 && (!peakOf(usage) || capacity < 2 * peakOf(usage));
}

function axes({ span, left, right, bottom, x, y }, topMb) {
  const times = timeTicks(span, (right - left) / 100).map(({ ms, text }) => [
    svg("line", { class: "grid", x1: x(ms), x2: x(ms), y1: 0, y2: bottom + 3 }),
    svg("text", { x: Math.min(x(ms), right - 16), y: bottom + 14, "text-anchor": "middle" }, text),
  ]);
  const sizes = (topMb ? [topMb / 2, topMb] : []).map((mb) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: y(mb), y2: y(mb) }),
    svg("text", { x: left - 6, y: y(mb) + 4, "text-anchor": "end" }, size(mb)),
  ]);
  return [times, sizes];
}

function hatching({ floor }, edges, usedMb) {
  const tile = { id: "hatch", width: 7, height: 7, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" };
  const [lows, highs] = [usedMb.map(() => floor), usedMb.map((mb) => (mb === null ? 0 : floor))];
  return [
    svg("pattern", tile, svg("line", { y2: 7 })),
    svg("path", { fill: "url(#hatch)", d: stepArea(edges, lows, highs) }),
  ];
}

/** @param {Usage} usage */
function bands(frame, edges, usage) {
  const layers = stacked(layersOf(usage));
  return [
    layers.map(({ colour, lows, highs }) =>
      svg("path", { class: `band ${colour}`, d: stepArea(edges, lows.map(frame.y), highs.map(frame.y)) }),
    ),
    layers.map((layer) =>
      bandLabel(frame, edges, layer, layer.queue ? shortName(layer.queue, usage) : restName(usage)),
    ),
  ];
}

/** Writes the name where the band has most room, so that it can be told without its colour. */
function bandLabel({ left, right, y }, edges, { lows, highs }, name) {
  const width = 7 * name.length + 8;
  let best = { room: 10 };
  for (let from = left; from + width < right; from += 20) {
    const [first, last] = [indexAt(edges, from), indexAt(edges, from + width) + 1];
    const [low, high] = [y(Math.max(...lows.slice(first, last))), y(Math.min(...highs.slice(first, last)))];
    if (low - high > best.room) best = { room: low - high, x: from + 4, y: (low + high) / 2 + 3.5 };
  }
  return best.x && svg("text", { class: "label", x: best.x, y: best.y }, name);
}

function strip({ left, right }, name, edges, values, floor) {
  const most = greatest(values);
  const highs = values.map((value) => floor - (value ? Math.max((value / most) * (STRIP_PX - 4), 1) : 0));
  const lows = values.map(() => floor);
  return [
    svg("line", { class: "grid", x1: left, x2: right, y1: floor, y2: floor }),
    svg("path", { class: name, d: stepArea(edges, lows, highs) }),
    svg("text", { x: left - 6, y: floor - 1, "text-anchor": "end" }, name),
  ];
}
