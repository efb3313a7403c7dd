// An entity's events, each with the log line behind it. Those after the moment are faded.

import { idLink, nothing, origin, pager, prose, time } from "./components.js";
import { h } from "./dom.js";
import { count, duration } from "./format.js";

/**
 * @param {Answers["history"]} history
 * @param {Moment} moment
 */
export function historyOf(history, moment) {
  if (!history.total) return nothing("No event names it.");
  const isOnLaterPage = history.next_step !== null && history.next_step <= moment.step;
  const current = !isOnLaterPage && history.rows.findLast((row) => row.step <= moment.step);
  const entries = history.rows.map((row) =>
    h(
      "li",
      { class: row.step > moment.step && "later", "aria-current": row === current && "step" },
      time(row.time, row.seq),
      h(
        "div",
        h(
          "div.row",
          subject(row, history.id),
          h("span.words", { title: row.type }, prose(row.sentence)),
          remarks(row),
          origin(row),
        ),
        row.findings.map((text) => h("p.error", text)),
        record(row),
      ),
    ),
  );
  return [pager(history, "events"), h("ol.history", entries)];
}

/** @param {HistoryEntry} row */
function subject(row, id) {
  if (!row.subject || row.subject === id) return null;
  return row.is_thing ? idLink(row.subject) : h("span", row.subject);
}

/** @param {HistoryEntry} row */
function remarks({ count: repeats, until, lasted_ms: lasted, ongoing }) {
  if (repeats > 1) return h("span.quiet", `${count(repeats)} times, until `, time(until));
  return lasted !== null && lasted > 0 && h("span.quiet", `for ${duration(lasted)}${ongoing ? ", to the end" : ""}`);
}

/**
 * A run has no log, and its text only spells the event again.
 * @param {HistoryEntry} row
 */
function record({ text, type }) {
  return !text.startsWith(type) && h("pre", text);
}
