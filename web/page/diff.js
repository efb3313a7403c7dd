// What differs between a marked moment and the slider's.

import { address, changedHref, go } from "./address.js";
import { idLink, known, memory, nothing, panel, state, table, time } from "./components.js";
import { cursorMs } from "./cursor.js";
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
  const box = h("input.when", { "aria-label": "Earlier moment", placeholder: "start", spellcheck: "false" });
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
  mark.addEventListener("click", () => setSince(address().at ?? whenOf(cursorMs())));
  let shownSince;

  /** @param {Difference} difference */
  function draw({ from, to, events, counts, changes }) {
    const fromMs = from.time ? msOf(from.time) : store.span[0];
    markSince(fromMs);
    patch(
      span,
      `${stamp(fromMs)} to the slider, at ${to.time ? stamp(msOf(to.time)) : "the start"}: ${counted(events, "event")} `,
      from.note && h("span.tag.warn", from.note),
    );
    const tables = ORDER.filter((name) => changes.some((change) => change.table === name));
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
    patch(result, h("p.error", { role: "alert" }, error.message));
  });

  /** @type {View["update"]} */
  function update({ at, since }, moment) {
    if (since !== shownSince) box.value = since ?? "";
    shownSince = since;
    return feed.want({ at, since }, moment.step);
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
