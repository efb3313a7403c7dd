// How full each queue was through the span that the timeline shows, and the bill.

import { changedHref } from "./address.js";
import { idLink, known, memory, notesOf, nothing, panel, table, user } from "./components.js";
import { visibleSpan } from "./cursor.js";
import { h, patch } from "./dom.js";
import { clockToTheSecond, count, duration, msOf, percent, size, whenOf } from "./format.js";
import { greatest } from "./numbers.js";
import { Feed, urlOf } from "./server.js";

const GB_HOUR = 1024 * 3600;
const BILLED_PER = { user: "user", queue: "queue", "queue,user": "queue and user", app: "application", day: "day" };
const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const SHADES = 5;
const hours = new Intl.NumberFormat("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 }).format;

/** @returns {View} */
export function capacityView() {
  const [queues, bill] = [h("div.stack", { id: "capacity" }), h("div.stack", { id: "bill" })];
  const feeds = [
    new Feed("capacity", queues, (answer, question) => patch(queues, capacityOf(answer, question))).resting(),
    new Feed("bill", bill, (answer, question) => patch(bill, billOf(answer, question))).resting(),
  ];

  /** @type {View["update"]} */
  async function update({ zoom, per }) {
    const [start, end] = zoom ? visibleSpan() : [];
    await Promise.all([feeds[0].want({ start, end }), feeds[1].want({ start, end, per })]);
  }

  return { root: h("div.stack", queues, bill), feeds, update };
}

const download = (view, question) => h("a", { href: urlOf(view, question), download: view }, "Download CSV");

/** @param {Answers["capacity"]} answer */
function capacityOf({ window: span, rows, week, notes }, question) {
  const most = greatest(rows, (row) => Math.max(row.peak_mb ?? 0, row.guaranteed_mb ?? 0));
  const atLeast = (row, mb) => [Boolean(mb) && !row.complete && "≥ ", memory(mb === null ? null : Math.round(mb))];
  const shareOfTime = (row, seconds) => known(seconds, (some) => percent(some / (row.limits_known_s || 1)));
  /** @type {Column<QueueCapacity>[]} */
  const columns = [
    ["Queue", (row) => idLink(row.id)],
    ["", (row) => gauge(row, most), "gauged"],
    ["Mean", (row) => atLeast(row, row.mean_mb), "number"],
    ["95th percentile", (row) => atLeast(row, row.p95_mb), "number"],
    [
      "Peak",
      (row) =>
        h("a", { href: row.peak_time && changedHref({ at: whenOf(msOf(row.peak_time)) }) }, atLeast(row, row.peak_mb)),
      "number",
    ],
    [h("span", { title: "At the end of the span" }, "Guarantee"), (row) => memory(row.guaranteed_mb), "number"],
    [h("span", { title: "At the end of the span" }, "Maximum"), (row) => memory(row.max_mb), "number"],
    ["Above guarantee", (row) => shareOfTime(row, row.above_guarantee_s), "number"],
    ["At maximum", (row) => shareOfTime(row, row.at_max_s), "number"],
    ["Longest wait", (row) => row.longest_wait_s !== null && duration(1000 * row.longest_wait_s), "number"],
  ];
  /** @type {Column<QueueCapacity>[]} */
  const verdictColumns = [
    [
      "Verdict",
      (row) => h(`span.tag${["enough", "unknown"].includes(row.verdict ?? "") ? "" : ".warn"}`, row.verdict_title),
    ],
    ["", (row) => [idLink(row.id), ` ${row.advice}.`], "rest"],
  ];
  const judged = rows.filter((row) => row.verdict);
  const period = `from ${span.map(clockToTheSecond).join(" to ")}, with the limits at its end; zoom the timeline to narrow it`;
  const entry = (kind, text) => h("span", h(`i.swatch.${kind}`), text);
  return panel(
    ["Capacity", h("span.quiet", period), h("span.tools", download("capacity.csv", question))],
    rows.length ? table(columns, rows) : nothing("The log shows no queue."),
    h(
      "p.key",
      entry("used", "mean"),
      entry("often", "95th percentile"),
      entry("wanted", "peak"),
      entry("guarantee", "guarantee"),
    ),
    judged.length > 0 && table(verdictColumns, judged),
    week && weekOf(week),
    notesOf(notes),
  );
}

/** @param {Figure[][]} week */
function weekOf(week) {
  const most = greatest(week.flat());
  const cell = (mb, day, hour) => {
    const title = `${WEEKDAYS[day]} ${hour}:00, ${mb === null ? "unknown" : size(Math.round(mb))}`;
    const background = `var(--heat-${Math.ceil((SHADES * (mb ?? 0)) / (most || 1))})`;
    return mb === null ? h("i.hatched", { title }) : h("i", { title, style: { background } });
  };
  return [
    h("h3", `The cluster's mean usage by weekday and hour, up to ${size(Math.round(most))}`),
    h(
      "div.week.quiet",
      h("span"),
      week[0].map((_, hour) => h("span", hour % 3 ? "" : String(hour))),
      week.map((row, day) => [h("span", WEEKDAYS[day]), row.map((mb, hour) => cell(mb, day, hour))]),
    ),
  ];
}

/** @param {QueueCapacity} row */
function gauge({ mean_mb: mean, p95_mb: often, peak_mb: peak, guaranteed_mb: guarantee }, most) {
  if (mean === null || often === null || peak === null) return h("div.gauge.hatched", { title: "Unknown" });
  const share = (mb) => `${(100 * Math.max(mb, 0)) / (most || 1)}%`;
  return h(
    "div.gauge",
    { role: "img", "aria-label": `${size(mean)} on average, and ${size(peak)} at most` },
    h("i.used", { style: { width: share(mean) } }),
    h("i.often", { style: { width: share(often - mean) } }),
    peak > often && h("i.wanted", { style: { width: share(peak - Math.max(often, mean)) } }),
    guarantee !== null && h("i.guarantee", { style: { left: share(guarantee) } }),
  );
}

/** @param {Answers["bill"]} answer */
function billOf({ keys, rows, count: all, total, notes }, question) {
  const choices = Object.entries(BILLED_PER).map(([per, name]) =>
    h("a", { href: changedHref({ per }), "aria-current": per === (question.per ?? "user") && "true" }, `by ${name}`),
  );
  const cells = { user, queue: (id) => idLink(id), app: (id) => idLink(id) };
  /** @type {(key: string, index: number) => Column<BillRow>} */
  const keyColumn = (key, index) => [
    key === "app" ? "Application" : key[0].toUpperCase() + key.slice(1),
    (row) => (row === total ? !index && h("b", "Total") : (cells[key] ?? known)(row[key])),
  ];
  /** @type {(title: string, cell: (row: BillRow) => unknown) => Column<BillRow>} */
  const figure = (title, cell) => [title, cell, "number"];
  const share = (row) => percent(row.mb_seconds / (total.mb_seconds || 1));
  /** @type {Column<BillRow>[]} */
  const columns = [
    ...keys.map(keyColumn),
    ["", (row) => row !== total && h("div.gauge", h("i.used", { style: { width: share(row) } })), "gauged"],
    figure("Share", share),
    figure("GB-hours", (row) => hours(row.mb_seconds / GB_HOUR)),
    figure("Vcore-hours", (row) => hours(row.vcore_seconds / 3600)),
    ...(total.gpu_seconds ? [figure("GPU-hours", (row) => hours(row.gpu_seconds / 3600))] : []),
    figure("Applications", (row) => count(row.apps)),
    ["", (row) => !row.complete && h("span.tag.warn", { title: row.note }, "incomplete")],
  ];
  return panel(
    ["The bill", h("span.choices", choices), h("span.tools", download("bill.csv", question))],
    all > rows.length &&
      h("p.quiet", `The first ${count(rows.length)} of ${count(all)} rows. The CSV file has them all.`),
    table(columns, [...rows, total]),
    notesOf(notes),
  );
}
