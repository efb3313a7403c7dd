// A queue's waiting over the span that the timeline shows: by cause, against its demand, its limits and what changed.

import { changedHref } from "./address.js";
import { idLink, known, panel, prose, table, time, user } from "./components.js";
import { h } from "./dom.js";
import { clock, count, counted, duration, msOf, size, whenOf } from "./format.js";
import { greatest, sum } from "./numbers.js";
import { scale, stacked, stepArea, stepLine, svg, timeTicks } from "./plot.js";
import { reasons } from "./why.js";

const COLOURS = 8;
// In hundredths of the width. A narrower gap cannot be seen.
const LEAST_GAP = 0.5;

/** @param {QueueWaiting} waiting */
export function queueWaiting(waiting, nowMs) {
  const { causes, waits, waiters, changes } = waiting;
  const colours = new Map(
    causes.map(({ cause }, index) => [cause, cause === "unknown" ? "band-rest" : `band-${index % COLOURS}`]),
  );
  /** @type {Column<CauseOfWaiting>[]} */
  const causeColumns = [
    ["Cause", ({ cause }) => [h(`i.swatch.${colours.get(cause)}`), h("span.cause", cause)]],
    ["Waited", ({ seconds }) => duration(1000 * seconds, false), "number"],
    ["By", ({ apps }) => counted(apps.length, "application"), "number"],
    ["", ({ detail }) => detail && prose(detail), "rest"],
  ];
  const span = `from ${clock(msOf(waiting.from))} to ${clock(msOf(waiting.to))}; zoom the timeline to narrow it`;
  return [
    panel(
      ["Waiting", h("span.quiet", span)],
      charts(waiting, colours, nowMs),
      causes.length > 0 && table(causeColumns, causes),
    ),
    h(
      "div.columns",
      reasons(waiting),
      (waits.length > 0 || changes.length > 0) &&
        h(
          "div.stack",
          waits.length > 0 &&
            panel(
              [
                "Who waited",
                h(
                  "span.quiet",
                  waiters > waits.length ? `the longest ${waits.length} of ${count(waiters)}` : count(waiters),
                ),
              ],
              table(WAITER_COLUMNS, waits),
            ),
          changes.length > 0 && panel("What changed", table(CHANGE_COLUMNS, changes)),
        ),
    ),
  ];
}

/** @type {Column<Waiter>[]} */
const WAITER_COLUMNS = [
  ["Application", (row) => idLink(row.id, row.name ?? row.id, whenOf(msOf(row.start) + 500 * row.seconds)), "wide"],
  ["User", (row) => user(row.user)],
  ["Waited", (row) => [duration(1000 * row.seconds, false), row.still_waiting && "+"], "number"],
  ["Causes", (row) => Object.keys(row.causes).join(", ")],
];

/** @type {Column<QueueChange>[]} */
const CHANGE_COLUMNS = [
  ["Time", (row) => time(row.time, row.seq)],
  ["What", (row) => known(row.summary, prose), "rest"],
];

/** @param {QueueWaiting} waiting */
function charts(waiting, colours, nowMs) {
  const [start, end] = [msOf(waiting.from), msOf(waiting.to)];
  const x = scale([start, end], [0, 100]);
  const at = (ms) => ({ left: `${x(ms)}%` });
  const ticks = timeTicks([start, end], innerWidth < 700 ? 4 : 8).map(({ ms, text }) =>
    h("span", { style: at(ms) }, text),
  );
  const marks = waiting.changes
    .filter((change) => msOf(change.time) >= start)
    .map(({ time, seq, kind, summary }) => {
      const href = changedHref({ at: seq ? `@${seq}` : whenOf(msOf(time)) });
      return h("a.change", { href, title: summary, "aria-label": `${kind}: ${summary}`, style: at(msOf(time)) }, "◆");
    });
  return h(
    "div.bars.charts",
    h("div.lane", h("span"), h("div.ticks", ticks)),
    waiting.causes.length > 0 && byCause(waiting.timeline, colours, x),
    memoryChart(waiting, x, end),
    marks.length > 0 && h("div.lane", h("span.quiet", "Changes"), h("div.track", marks)),
    h("div.lane.over", h("span"), h("div", h("i.now", { style: at(nowMs), hidden: nowMs < start || nowMs > end }))),
  );
}

const chart = (label, paths) =>
  h(
    "div.lane.chart-lane",
    h("span.quiet", label),
    h("div", svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, paths)),
  );

/** @param {QueueWaiting["timeline"]} slices */
function byCause(slices, colours, x) {
  const layers = stacked(
    [...colours].map(([cause, colour]) => ({
      cause,
      colour,
      values: slices.map((slice) => slice.waiting[cause] ?? 0),
    })),
  );
  const most = Math.max(Math.ceil(greatest(layers[layers.length - 1].highs)), 1);
  const y = scale([0, most], [100, 4]);
  const edges = [...slices.map(({ start }) => start), ...slices.slice(-1).map(({ end }) => end)].map(msOf).map(x);
  return chart(
    `Applications that wait, up to ${count(most)}`,
    layers.map(({ cause, colour, lows, highs }) =>
      svg("path", { class: `band ${colour}`, d: stepArea(edges, lows.map(y), highs.map(y)) }, svg("title", {}, cause)),
    ),
  );
}

/** @param {QueueWaiting} waiting */
function memoryChart({ used, pending, guarantee, maximum }, x, end) {
  const lines = Object.entries({ used, pending, guarantee, maximum });
  const most = greatest(lines, ([, { values }]) => greatest(values));
  const y = scale([0, most], [100, 4]);
  const paths = lines.map(([name, { times, values }]) => {
    const heights = values.map((mb) => (mb === null ? null : y(mb)));
    return svg("path", { class: `curve ${name}-curve`, d: stepLine([...times, end].map(x), heights) });
  });
  const key = lines.map(([name, { times, values }]) => {
    const gaps = values.map((mb, index) => (mb === null ? x(times[index + 1] ?? end) - x(times[index]) : 0));
    const remark = values.every((mb) => mb === null) ? ": unknown" : sum(gaps) > LEAST_GAP ? ", where known" : "";
    return h("div", h(`i.swatch.${name}-curve`), name, remark);
  });
  return chart([most ? `Memory, up to ${size(most)}` : "Memory", key], paths);
}
