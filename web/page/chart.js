// Draws usage over time with D3: a band for each queue, and under them pending memory and the rate of events.

import { idLink, memory } from "./components.js";
import { h } from "./dom.js";
import { clock, size, zoneOffset } from "./format.js";

export const MARGIN = { left: 62, right: 10, bottom: 17 };
const STRIP_PX = 15;

const lineOfPoints = /** @type {typeof d3.svg.line<Point>} */ (d3.svg.line);
const areaOfPoints = /** @type {typeof d3.svg.area<StackedPoint>} */ (d3.svg.area);
const stackOfLayers = /** @type {typeof d3.layout.stack<{ points: Point[] }, Point>} */ (d3.layout.stack);

const tickText = d3.time.format.utc.multi([
  [":%S.%L", (date) => date.getUTCMilliseconds()],
  ["%H:%M:%S", (date) => date.getUTCSeconds()],
  ["%H:%M", (date) => date.getUTCHours() || date.getUTCMinutes()],
  ["%b %-d", () => true],
]);

/** Round times of the store's zone, each with its label. */
export function timeTicks([start, end], most) {
  const local = d3.time.scale.utc().domain([start + zoneOffset(start), end + zoneOffset(end)]);
  const ticks = local
    .ticks(Math.max(most, 2))
    .map((date) => ({ ms: date.getTime() - zoneOffset(date.getTime() - zoneOffset(start)), text: tickText(date) }));
  return ticks.filter(({ ms }) => start <= ms && ms <= end);
}

/** @param {Usage} usage */
export function drawUsage(element, usage, span) {
  const { width, height } = element.getBoundingClientRect();
  const svg = d3.select(element);
  svg.selectAll("*").remove();
  const x = d3.scale
    .linear()
    .domain(span)
    .range([MARGIN.left, width - MARGIN.right])
    .clamp(true);
  const hasPending = usage.pending_mb.some((mb) => mb !== null);
  const bottom = height - MARGIN.bottom;
  const floor = bottom - STRIP_PX * (hasPending ? 2 : 1);
  const y = memoryScale(usage, floor);
  drawAxes(svg, x, y, bottom);
  drawUnknown(svg, usage, x, floor);
  drawBands(svg, usage, x, y);
  // The outline keeps a spike visible that is narrower than a pixel.
  svg.append("path").attr({ class: "outline", d: steps(x, y)(held(usage, usage.stacked_mb)) });
  if (showsCapacity(usage)) {
    svg.append("path").attr({
      class: "capacity",
      d: steps(x, y)(held({ ...usage, times: usage.capacity.times }, usage.capacity.values)),
    });
  }
  if (hasPending) drawStrip(svg, "pending", held(usage, usage.pending_mb), x, floor + STRIP_PX);
  const [start, end] = usage.window;
  const times = usage.activity.map((_, index) => start + ((end - start) * index) / usage.activity.length);
  drawStrip(svg, "events", held({ ...usage, times }, usage.activity), x, bottom);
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
  const indexAt = (times) => Math.max(d3.bisectRight(times, ms) - 1, 0);
  const index = indexAt(usage.times);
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
    line("cluster", usage.capacity.values[indexAt(usage.capacity.times)]),
  ];
}

/**
 * The bands, and on top of them whatever else the queue holds.
 * @param {Usage} usage
 */
function layersOf(usage) {
  const layers = usage.bands.map(({ queue, used_mb }, index) => ({ queue, colour: `band-${index}`, values: used_mb }));
  const rest = usage.stacked_mb.map((mb, index) => mb - d3.sum(layers, ({ values }) => values[index] ?? 0));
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
const capacityOf = (usage) => d3.max(usage.capacity.values, (mb) => mb ?? 0);
const peakOf = (usage) => d3.max(usage.stacked_mb);

/** @param {Usage} usage */
function showsUnknown(usage) {
  const unknownMs = d3.sum(d3.pairs(held(usage, usage.used_mb)), ([from, to]) =>
    from.mb === null ? to.ms - from.ms : 0,
  );
  return unknownMs > (usage.window[1] - usage.window[0]) / 200;
}

/**
 * A cluster far bigger than the usage would flatten the bands.
 * @param {Usage} usage
 */
function showsCapacity(usage) {
  const capacity = capacityOf(usage);
  return capacity > 0 && (!peakOf(usage) || capacity < 2 * peakOf(usage));
}

/** @param {Usage} usage */
function memoryScale(usage, floor) {
  const top = Math.max(peakOf(usage), showsCapacity(usage) ? capacityOf(usage) : 0);
  return d3.scale.linear().domain([0, top]).range([floor, 6]);
}

/** Points whose last value lasts to the end of the span. */
function held(usage, values) {
  return [...usage.times.map((ms, index) => ({ ms, mb: values[index] })), { ms: usage.window[1], mb: values.at(-1) }];
}

function steps(x, y) {
  return lineOfPoints()
    .interpolate("step-after")
    .defined((point) => point.mb !== null)
    .x((point) => x(point.ms))
    .y((point) => y(point.mb));
}

function drawAxes(svg, x, y, bottom) {
  const [left, right] = x.range();
  for (const { ms, text } of timeTicks(x.domain(), (right - left) / 120)) {
    svg.append("line").attr({ class: "grid", x1: x(ms), x2: x(ms), y1: 0, y2: bottom + 3 });
    svg
      .append("text")
      .attr({ x: Math.min(x(ms), right - 16), y: bottom + 14, "text-anchor": "middle" })
      .text(text);
  }
  const top = y.domain()[1];
  for (const mb of top ? [top / 2, top] : []) {
    svg.append("line").attr({ class: "grid", x1: left, x2: right, y1: y(mb), y2: y(mb) });
    svg
      .append("text")
      .attr({ x: left - 6, y: y(mb) + 4, "text-anchor": "end" })
      .text(size(mb));
  }
}

function drawUnknown(svg, usage, x, floor) {
  const hatch = svg
    .append("pattern")
    .attr({ id: "hatch", width: 7, height: 7, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" });
  hatch.append("line").attr({ y2: 7 });
  const area = areaOfPoints()
    .interpolate("step-after")
    .x((point) => x(point.ms))
    .y0(floor)
    .y1((point) => (point.mb === null ? 0 : floor));
  svg.append("path").attr({ fill: "url(#hatch)", d: area(held(usage, usage.used_mb)) });
}

function drawBands(svg, usage, x, y) {
  const layers = layersOf(usage).map((layer) => ({ ...layer, points: held(usage, layer.values) }));
  if (!layers.length) return;
  stackOfLayers()
    .values((layer) => layer.points)
    .x((point) => point.ms)
    .y((point) => point.mb ?? 0)(layers);
  const area = areaOfPoints()
    .interpolate("step-after")
    .x((point) => x(point.ms))
    .y0((point) => y(point.y0))
    .y1((point) => y(point.y0 + point.y));
  for (const layer of layers) svg.append("path").attr({ class: `band ${layer.colour}`, d: area(layer.points) });
  for (const layer of layers)
    labelBand(svg, layer.queue ? shortName(layer.queue, usage) : restName(usage), layer.points, x, y);
}

/** Writes the name where the band has most room, so that it can be told without its colour. */
function labelBand(svg, name, points, x, y) {
  const [left, right] = x.range();
  const [width, times] = [7 * name.length + 8, points.map((point) => point.ms)];
  let best = { room: 10 };
  for (let from = left; from + width < right; from += 20) {
    const [first, last] = [from, from + width].map((edge) => d3.bisectRight(times, x.invert(edge)));
    const under = points.slice(Math.max(first - 1, 0), last);
    const [low, high] = [y(d3.max(under, (point) => point.y0)), y(d3.min(under, (point) => point.y0 + point.y))];
    if (low - high > best.room) best = { room: low - high, x: from + 4, y: (low + high) / 2 + 3.5 };
  }
  if (best.x) svg.append("text").attr({ class: "label", x: best.x, y: best.y }).text(name);
}

function drawStrip(svg, name, points, x, floor) {
  const most = d3.max(points, (point) => point.mb) || 1;
  const rise = (point) => (point.mb ? Math.max((point.mb / most) * (STRIP_PX - 4), 1) : 0);
  const area = areaOfPoints()
    .interpolate("step-after")
    .x((point) => x(point.ms))
    .y0(floor)
    .y1((point) => floor - rise(point));
  svg.append("line").attr({ class: "grid", x1: x.range()[0], x2: x.range()[1], y1: floor, y2: floor });
  svg.append("path").attr({ class: name, d: area(points) });
  svg
    .append("text")
    .attr({ x: x.range()[0] - 6, y: floor - 1, "text-anchor": "end" })
    .text(name);
}
