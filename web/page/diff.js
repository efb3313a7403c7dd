// What differs between a marked moment and the slider's.

import { address, change, changedHref, go } from "./address.js";
import { idLink, known, memory, nothing, panel, state, suggesting, table, time } from "./components.js";
import { lastingWhen } from "./cursor.js";
import { h, patch } from "./dom.js";
import { count, counted, msOf, size, stamp, whenOf } from "./format.js";
import { sum } from "./numbers.js";
import { Feed, store } from "./server.js";
import { markSince } from "./timeline.js";

const ORDER = ["settings", "queues", "queue_users", "nodes", "attributes", "apps", "attempts", "containers", "resizes"];
const WITH_PAGES = new Set(["queues", "nodes", "apps", "attempts", "containers"]);
const TIMES = new Set(["started", "ended", "submitted", "requested", "am_granted", "token_deadline"]);
const IN_THE_ID = new Set(["app", "attempt", "host", "port", "parent", "container"]);
const SIGNS = { added: "+", removed: "−", changed: "~" };

/** @returns {View} */
export function diffView() {
  const box = h("input.when", { "aria-label": "Earlier moment", placeholder: "start", size: 29, spellcheck: "false" });
  const mark = h("button", { type: "button", title: "m" }, "Mark the slider's moment");
  const [span, result] = [h("span"), h("div.stack")];
  const root = h(
    "div.stack",
    h("section.panel", h("div.row.wrap", h("b", "Difference from"), box, mark, span)),
    result,
  );
  const setSince = (since) => go(changedHref({ since }));
  box.addEventListener("keydown", (key) => {
    if (key.key !== "Enter") return;
    setSince(box.value.trim());
    box.blur();
  });
  mark.addEventListener("click", () => setSince(lastingWhen()));
  let shownSince;
  let nowMs;

  /** @param {Difference} difference */
  function draw({ from, events, counts, changes, since_ms: sinceMs }, question) {
    const { since } = question;
    const fromMs = sinceMs ?? (from.time ? msOf(from.time) : store.span[0]);
    markSince(fromMs);
    // A time of day would turn ambiguous as the log grows, and a link should go on working.
    if (sinceMs !== null && since === address().since && since !== whenOf(sinceMs)) change({ since: whenOf(sinceMs) });
    patch(
      span,
      `${stamp(fromMs)} to the slider, at ${stamp(nowMs)}: ${counted(events, "event")} `,
      from.note && h("span.tag.warn", from.note),
    );
    const tables = ORDER.filter((name) => changes.some(({ table }) => table === name));
    patch(
      result,
      tables.length
        ? tables.map((name) =>
            changesOf(
              name,
              counts[name],
              changes.filter((change) => change.table === name),
            ),
          )
        : nothing(events ? "No table differs." : "These are the same moment. Move the slider to see what changes."),
    );
  }

  const feed = new Feed("diff", result, draw, (error) => {
    patch(span);
    patch(result, h("p.error", { role: "alert" }, suggesting(error.message, "since")));
  });

  /** @type {View["update"]} */
  function update({ at, since }, moment) {
    if (since !== shownSince)
      box.value = since?.endsWith("Z") && Date.parse(since) ? stamp(Date.parse(since)) : (since ?? "");
    [shownSince, nowMs] = [since, moment.ms];
    const hasPassed = !since || /^@|^start$/.test(since) || (since.endsWith("Z") && Date.parse(since) < store.span[1]);
    return feed.want({ at, since }, hasPassed ? moment.step : store.digest);
  }

  return { root, feeds: [feed], update };
}

/** @param {Change[]} changes The largest of those that `counts` counts. */
function changesOf(name, counts, changes) {
  const total = sum(Object.values(counts));
  const tally = Object.entries(counts)
    .map(([kind, many]) => `${count(many)} ${kind}`)
    .join(", ");
  /** @type {Column<Change>[]} */
  const columns = [
    ["", (change) => h("b", { title: change.change }, SIGNS[change.change])],
    ["Id", (change) => (WITH_PAGES.has(name) ? idLink(change.id) : h("span.id", change.id))],
    ["Change", (change) => h("span.row.wrap", fieldsOf(change)), "rest"],
  ];
  return panel(
    [name, h("span.quiet", tally, total > changes.length && `; the largest ${changes.length}`)],
    table(columns, changes),
  );
}

/** @param {Change} change */
function fieldsOf({ change, fields }) {
  return Object.entries(fields).map(([name, { old, new: now }]) => {
    const label = h("span.quiet", `${name.replace(/_mb$/, "")} `);
    if (change !== "changed") {
      const value = change === "added" ? now : old;
      const empty = value == null || value === "" || value === "UNDEFINED" || JSON.stringify(value) === "{}";
      return !empty && !IN_THE_ID.has(name) && h("span", label, spell(name, value));
    }
    const by =
      name.endsWith("_mb") &&
      typeof old === "number" &&
      typeof now === "number" &&
      h("b", ` ${now > old ? "+" : "−"}${size(Math.abs(now - old))}`);
    const was = old !== null || /_mb$|vcores$|_apps$|^state$/.test(name);
    return h("span", label, was && [spell(name, old), " → "], spell(name, now), by);
  });
}

function spell(name, value) {
  if (name.endsWith("_mb")) return memory(value);
  if (name === "state") return state(value);
  if (TIMES.has(name)) return time(value);
  return known(value, () => (typeof value === "object" ? JSON.stringify(value) : String(value).slice(0, 200) || '""'));
}
