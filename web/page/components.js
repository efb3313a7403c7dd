// Small pieces that every view is made of.

import { changedHref, idHref, viewHref } from "./address.js";
import { h } from "./dom.js";
import { clock, count, msOf, size, stamp, whenOf } from "./format.js";

const TONES = {
  good: "RUNNING",
  done: "FINISHED COMPLETED SUCCEEDED RELEASED UNRESERVED",
  waiting: "ACCEPTED RESERVED SCHEDULED DECOMMISSIONING",
  bad: "FAILED KILLED KILLING EXPIRED LOST UNHEALTHY",
  gone: "DECOMMISSIONED SHUTDOWN REBOOTED FORGOTTEN UNKNOWN",
};
const TONE_OF = new Map(Object.entries(TONES).flatMap(([tone, states]) => states.split(" ").map((one) => [one, tone])));
const AN_ID =
  /\b(application_\d+_\d+|appattempt_\d+_\d+_\d+|container_(?:e\d+_)?\d+_\d+_\d+_\d+|\w[\w.-]{0,250}:\d+)\b/;
const SUGGESTIONS = /^(.*(?:; the nearest are|['"] could be|moments in the log:) )(.*?)( and [\d,]+ more)?$/s;

export const toneOf = (name) => TONE_OF.get(name) ?? "passing";
export const unknown = () =>
  h("span.unknown", { title: "Unknown: the events do not show it", role: "img", "aria-label": "unknown" }, "?");
/** @type {<T>(value: T | null | undefined, show?: (value: T) => unknown) => unknown} */
export const known = (value, show = String) => (value == null ? unknown() : show(value));
export const memory = (mb) =>
  known(mb, (value) => h(value ? "span" : "span.quiet", { title: `${count(value)} MB` }, size(value)));
export const number = (value) => known(value, count);
/** FINISHED and COMPLETED say nothing of success, so what fails gets the look of a failure, and the word. */
export const hidesFailure = (name, fails) => fails && (name === "FINISHED" || name === "COMPLETED");
export const state = (name, fails = false) =>
  hidesFailure(name, fails)
    ? h("span.state.bad", `${name}, failed`)
    : known(name, () => h(`span.state.${toneOf(name)}`, name));
/** @param {string} [at] */
export const idLink = (id, label = id, at = undefined) =>
  known(id, () => h("a.id", { href: idHref(id, at), title: label !== id && id }, label));
/** @param {InQueue} app */
export const queueOf = ({ queue, has_queue: exists }, label = queue) =>
  exists ? idLink(queue, label) : known(queue, () => h("span.id", { title: "The log shows no such queue" }, queue));
export const user = (name) =>
  known(name, () => h("a", { href: viewHref({ view: "search", q: /\s/.test(name) ? name : `user:${name}` }) }, name));
export const nothing = (text) => h("p.nothing", text);
export const notesOf = (notes) => notes.map((text) => h("p.quiet", "Note: ", prose(text), "."));
export const panel = (title, ...children) => h("section.panel", h("h2", title), children);

/**
 * A time from a table, as a link that moves the slider there.
 * @param {Words} text
 * @param {Figure} seq
 */
export function time(text, seq = null) {
  if (text == null) return unknown();
  const ms = msOf(text);
  return h(
    "a.time",
    { href: changedHref({ at: seq ? `@${seq}` : whenOf(ms) }), title: `Go to ${stamp(ms)}` },
    clock(ms),
  );
}

/**
 * A sentence whose Hadoop ids are links, as are the nodes in `moments`.
 * @param {Record<string, string>} moments By id, the WHEN at which its link opens. The others' open at `at`.
 * @param {string} [at]
 */
export function prose(text, moments = {}, at = undefined) {
  return text.split(AN_ID).map((piece, index) => {
    if (index % 2 && Object.hasOwn(moments, piece)) return idLink(piece, piece, moments[piece]);
    return index % 2 && !piece.includes(":") ? idLink(piece, piece, at) : piece;
  });
}

/** The ids or times that a refusal suggests become links. */
export function suggesting(message, parameter = "at") {
  const [, before, list, more] = SUGGESTIONS.exec(message) ?? [];
  if (!list) return message;
  const link = before.endsWith("log: ")
    ? (at) => h("a.time", { href: changedHref({ [parameter]: at }) }, at)
    : (id) => idLink(id);
  return [before, list.split(", ").map((one, index) => [index > 0 && ", ", link(one)]), more];
}

/** Custom resources, such as "2 GPUs", by name. */
export function resources(amounts) {
  return Object.entries(amounts ?? {}).map(([name, amount]) => `, ${count(amount)} ${resourceName(name)}`);
}

export const resourceName = (name) => ({ "yarn.io/gpu": "GPUs", "yarn.io/fpga": "FPGAs" })[name] ?? name;

/** Of one custom resource. The column leaves out zeros, and is null if they are unknown. */
export const amountIn = (column, name) => (column === null ? null : (JSON.parse(column)[name] ?? 0));

/**
 * Each column is [title, cell, class]. On a phone a row wraps, so each figure carries its column's title.
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
export function table(columns, rows) {
  const head = columns.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title));
  const titles = head.map((cell) => cell.textContent);
  const body = rows.map((row) =>
    h(
      "tr",
      columns.map(([, cell, kind], index) => h("td", { class: kind, "data-title": titles[index] }, cell(row))),
    ),
  );
  return h("div.scroll", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

export function facts(pairs) {
  return h(
    "dl.facts",
    pairs.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** @param {Page<unknown>} page */
export function pager({ total, page, size: each }, parameter) {
  if (total <= each) return null;
  const last = Math.ceil(total / each) - 1;
  const to = (label, target) =>
    target === page ? h("span.quiet", label) : h("a", { href: changedHref({ [parameter]: target }) }, label);
  const shown = `${count(page * each + 1)}–${count(Math.min(total, (page + 1) * each))} of ${count(total)}`;
  return h(
    "p.pager",
    to("First", 0),
    to("Previous", Math.max(page - 1, 0)),
    h("span", shown),
    to("Next", Math.min(page + 1, last)),
    to("Last", last),
  );
}

/** @param {Evidence} record */
export function origin({ source, line }) {
  return source && h("span.origin", { title: source }, `${source.split("/").pop()}${line ? `:${line}` : ""}`);
}

/** @param {Evidence[]} records */
export function evidence(records) {
  if (!records?.length) return null;
  const lines = records.map((record) =>
    h(
      "li",
      h("div.quiet", time(record.time, record.seq), ` event ${record.seq} `, origin(record)),
      h("pre", record.text),
    ),
  );
  return h("details.evidence", h("summary", `Evidence (${records.length})`), h("ol", lines));
}
