// An answer of `why`: the cause, its reasons, and what would help.

import { evidence, idLink, memory, panel, prose, resources, table, user } from "./components.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { canBeTried, tryLink } from "./trial.js";

/** @param {Why} why */
export function reasons(why) {
  /** @type {Column<Holder>[]} */
  const holders = [
    ["Id", (row) => idLink(row.id)],
    ["User", (row) => user(row.user)],
    ["Size", (row) => [memory(row.memory_mb), resources(row.resources)], "number"],
  ];
  /** @type {Column<Holder>[]} */
  const victims = [["Container", (row) => [idLink(row.id), row.am && h("span.tag", "AM")]], ...holders.slice(1)];
  const isMendable =
    ["application", "queue"].includes(why.kind) && [why, ...why.suspects].some(({ cause }) => canBeTried(cause));
  return panel(
    ["Why", h("span.cause", why.cause)],
    h("p.summary", prose(why.summary)),
    h(
      "ul.reasons",
      why.reasons.map(({ basis, text }) => h("li", h("span.quiet", basis), h("span", prose(text)))),
    ),
    why.suspects.length > 0 && [h("h3", "It may be"), h("ul.reasons", why.suspects.map(suspect))],
    why.remedies.length > 0 && [
      h("h3", "What would help ", isMendable && tryLink()),
      h(
        "ul.plain",
        why.remedies.map((text) => h("li", prose(text))),
      ),
    ],
    why.holders.length > 0 && h("details", h("summary", why.holders_title), table(holders, why.holders)),
    why.victims.length > 0 &&
      h("details.victims", h("summary", counted(why.victims.length, "victim")), table(victims, why.victims)),
    evidence(why.evidence),
  );
}

/** @param {Why["suspects"][number]} one */
function suspect({ cause, reason, settled_by: proof }) {
  return h(
    "li.suspect",
    h("span", h("span.cause", cause)),
    h("span", prose(reason), h("div.quiet", "This would tell: ", proof)),
  );
}
