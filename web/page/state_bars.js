// States as bars in time. They show whole lives, with what comes after the moment faded.

import { changedHref } from "./address.js";
import { hidesFailure, idLink, nothing, pager, toneOf } from "./components.js";
import { h } from "./dom.js";
import { clock, counted, duration, size } from "./format.js";
import { clamp, greatest } from "./numbers.js";
import { timeTicks } from "./plot.js";

/** @param {StateSpans} spans */
export function stateBars(spans, nowMs) {
  if (!spans.own.length && !spans.members.rows.length)
    return nothing("Nothing changes state in the span that the timeline shows.");
  const [start, end] = spans.window;
  const place = (ms) => 100 * clamp((ms - start) / Math.max(end - start, 1), 0, 1);
  const ticks = timeTicks(spans.window, innerWidth < 700 ? 3 : 8).map(({ ms, text }) =>
    h("span", { style: { left: `${place(ms)}%` } }, text),
  );
  const { members } = spans;
  const unknownState = h("a.segment.hatched", {
    title: "The log shows no state of it",
    style: { left: 0, width: "100%" },
  });
  const track = (one) => (one.states.length ? segments(one, place, spans.window) : unknownState.cloneNode());
  const row = (one) => h("div.lane", label(one, spans.kind), h("div.track", track(one)));
  return [
    h(
      "div.bars",
      h("div.lane", h("span"), h("div.ticks", ticks)),
      spans.usage && usageLane(spans.usage, place, end),
      spans.own.map(row),
      members.total > 0 &&
        h("div.lane", h("span.quiet", counted(members.total, spans.kind === "queue" ? "application" : "container"))),
      members.rows.map(row),
      h(
        "div.lane.over",
        h("span"),
        h("div", h("div.future", { style: { left: `${place(nowMs)}%` }, hidden: nowMs > end })),
      ),
    ),
    h("div.row.wrap", pager(members, "bars"), key([...spans.own, ...members.rows])),
  ];
}

/**
 * For the bars that are too short for their names.
 * @param {Lane[]} lanes
 */
function key(lanes) {
  const states = new Set(
    lanes.flatMap((lane) => lane.states.filter((one) => !one.final || lane.kind === "node").map((one) => one.state)),
  );
  const entries = [...Map.groupBy(states, toneOf)].map(([tone, names]) =>
    h(
      "span",
      h(`i.swatch.${tone}`),
      tone === "passing" && names.length > 3 ? "on the way to another state" : names.join(", "),
    ),
  );
  return h("p.key", entries);
}

/**
 * Within an application, the start of every id is the same.
 * @param {Lane} lane
 */
function label({ id, kind, note, memory_mb: mb }, page) {
  const within = page === "app" || page === "attempt";
  const ending = id
    .split("_")
    .slice(kind === "container" ? -2 : -1)
    .join("_");
  const name = within ? { app: "application", attempt: `attempt ${Number(ending)}`, container: ending }[kind] : id;
  const details = [mb && size(mb), note].filter(Boolean).join(" · ");
  return h("span.line", { title: details }, idLink(id, name), h("span.quiet", details));
}

/**
 * A state that is final gets a mark instead of a bar, so that the bars show how long it lived. A node's outage lasts.
 * @param {Lane} lane
 */
function segments({ kind, states, fails }, place, [start, end]) {
  return states.map(({ ms, state: name, seq, final: isLast }, index) => {
    const final = isLast && kind !== "node";
    const [state, tone] = hidesFailure(name, fails) ? [`${name}, failed`, "bad"] : [name, toneOf(name)];
    const until = states[index + 1]?.ms;
    if ((ms ?? start) > end || (final ? ms : (until ?? end)) < start) return null;
    const from = ms === null ? "since before it was first seen" : `from ${clock(ms)}`;
    const title = `${state} ${from}${ms !== null && until != null ? ` for ${duration(until - ms)}` : ""}`;
    const left = place(ms ?? start);
    const style = final ? { left: `${left}%` } : { left: `${left}%`, width: `${place(until ?? end) - left}%` };
    const link = { href: seq && changedHref({ at: `@${seq}` }), title, tabindex: -1, style };
    return h(
      `a.${final ? "ending" : "segment"}.${tone}${ms === null || name === "UNKNOWN" ? ".hatched" : ""}`,
      link,
      h("span", final && until !== undefined ? "" : state),
    );
  });
}

/** @param {Points} usage */
function usageLane({ times, values }, place, end) {
  const most = greatest(values);
  const columns = values.map((mb, index) => {
    const left = place(times[index]);
    const style = {
      left: `${left}%`,
      width: `${place(times[index + 1] ?? end) - left}%`,
      height: mb === null ? "100%" : `${(100 * mb) / (most || 1)}%`,
    };
    return h(mb === null ? "i.hatched" : "i.used", { style, title: mb === null ? "Unknown" : size(mb) });
  });
  return h(
    "div.lane.tall",
    h("span.quiet", most ? `Memory in use, up to ${size(most)}` : "Memory in use"),
    h("div.track", columns),
  );
}
