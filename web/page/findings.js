// The report: fetched once for the whole page, since the timeline marks its findings too.

import { changedHref, viewHref } from "./address.js";
import { evidence, idLink, nothing, panel, prose, table, time, user } from "./components.js";
import { h, patch } from "./dom.js";
import { clock, count, duration, msOf, whenOf } from "./format.js";
import { ask, REST_FACTOR, store } from "./server.js";
import { canBeTried, trying, tryLink } from "./trial.js";

const MOST_APPS = 12;

const listeners = [];
/** @type {ClusterReport | null} */
let latest = null;
/** @type {string | null} */
let failure = null;
/** @type {string | null} */
let madeFrom = null;
let notBefore = 0;

/** Null until it has arrived, or if it failed. */
export const report = () => latest;
export const reportFailure = () => failure;
export const onReport = (listener) => listeners.push(listener);

/** When what it says can be seen, which for a failure is after its first event. */
export const whenOfFinding = (finding) => momentsOf(finding)[finding.subject] ?? whenOf(msOf(finding.time));

/** Its words, with each id as a link to the moment at which `why` says the same of it. */
export const proseOf = (finding, text) => prose(text, momentsOf(finding), whenOfFinding(finding));

/** @param {Finding} finding */
function momentsOf({ moments }) {
  return Object.fromEntries(Object.entries(moments).map(([id, time]) => [id, whenOf(msOf(time))]));
}

/** @param {Finding} finding */
export function timeOf(finding) {
  const link = { href: changedHref({ at: whenOfFinding(finding) }), title: "Go to where this can be seen" };
  return h("a.time", link, clock(msOf(finding.time)));
}

export async function refreshReport() {
  const began = performance.now();
  if (madeFrom === store.digest || began < notBefore) return;
  [madeFrom, notBefore] = [store.digest, Infinity];
  try {
    [latest, failure] = [await ask("findings"), null];
  } catch (error) {
    if (error.passing) madeFrom = null;
    [latest, failure] = [null, error.message];
  }
  notBefore = began + REST_FACTOR * (performance.now() - began);
  for (const listener of listeners) listener();
}

/** The WHEN of the nearest finding after the time, or with a direction of -1, before it. */
export function findingAfter(ms, direction) {
  const distance = (finding) => direction * (Date.parse(whenOfFinding(finding)) - ms);
  const [nearest] = (latest?.findings ?? [])
    .filter((finding) => distance(finding) > 0)
    .sort((one, other) => distance(one) - distance(other));
  return nearest && whenOfFinding(nearest);
}

/** @param {Finding} finding */
export function rankOf(finding, rank) {
  return h(
    `a.rank.${finding.severity}`,
    { href: changedHref({ at: whenOfFinding(finding) }), title: `Go to this ${finding.severity} finding` },
    String(rank),
  );
}

/** @returns {View} */
export function findingsView() {
  const root = h("div.stack");
  return { root, update: async () => patch(root, contents()) };
}

function contents() {
  if (failure) return h("p.error", { role: "alert" }, failure);
  if (!latest) return nothing("Reading the log…");
  const { headline, findings, also, warnings, caveats, harmless } = latest;
  /** @type {Column<RepeatedLine>[]} */
  const columns = [
    ["Lines", (row) => count(row.count), "number"],
    ["What", (row) => row.what, "wrap"],
    ["Why it is harmless", (row) => h("span.quiet", row.reason), "wrap"],
  ];
  return [
    panel(
      ["Findings in the whole log, worst first", findings.length > 0 && h("span.quiet", headline)],
      findings.length ? h("ol.findings", findings.map(entry)) : nothing(headline),
    ),
    also.length > 0 &&
      panel(
        "Also, though no fault",
        h(
          "ul.plain",
          also.map((text) => h("li", prose(text))),
        ),
      ),
    warnings.length > 0 && panel("Warnings in the log", table([columns[0], ["What", firstWarning, "rest"]], warnings)),
    caveats.length > 0 &&
      panel(
        "What this log cannot show",
        h(
          "ul.plain",
          caveats.map((text) => h("li", prose(text))),
        ),
      ),
    harmless.length > 0 && panel("Alarming lines that are harmless", table(columns, harmless)),
  ];
}

/** @param {RepeatedLine} line */
function firstWarning({ what, seq }) {
  return h("a.plain", { href: changedHref({ at: `@${seq}` }), title: "Go to the first" }, what);
}

/** @param {Finding} finding */
function entry(finding, index) {
  const { apps, users, until } = finding;
  const moments = momentsOf(finding);
  const link = (id) => idLink(id, id, moments[id] ?? whenOfFinding(finding));
  const lasted = until &&
    until !== finding.time && [" to ", time(until), ` (${duration(msOf(until) - msOf(finding.time))})`];
  const more = apps.length > MOST_APPS && h("span", `and ${count(apps.length - MOST_APPS)} more`);
  const runBy = users.length > 0 && h("span.row", h("span.quiet", "run by"), users.map(user));
  return h(
    "li",
    rankOf(finding, index + 1),
    h(
      "div",
      h(
        "div.row",
        h("span.cause", finding.kind),
        h("span.quiet", finding.severity),
        h("span", timeOf(finding), lasted),
        finding.is_thing && link(finding.subject),
        finding.causes.some(({ cause }) => canBeTried(cause)) &&
          finding.kind === "long-wait" &&
          tryLink(viewHref({ id: finding.subject, at: whenOfFinding(finding), ...trying })),
      ),
      h("p.summary", proseOf(finding, finding.summary)),
      h(
        "ul.plain",
        finding.details.map((text) => h("li", proseOf(finding, text))),
      ),
      apps.length > 0 && h("div.row.wrap", h("span.quiet", "Hit"), apps.slice(0, MOST_APPS).map(link), more, runBy),
      evidence(finding.evidence),
    ),
  );
}
