// The page of one application, attempt, container, node or queue.

import { viewHref } from "./address.js";
import {
  evidence,
  facts,
  idLink,
  known,
  memory,
  nothing,
  number,
  panel,
  prose,
  state,
  table,
  time,
  user,
} from "./components.js";
import { visibleSpan } from "./cursor.js";
import { h, patch } from "./dom.js";
import { count, counted } from "./format.js";
import { historyOf } from "./history.js";
import { attributeTags } from "./nodes.js";
import { queueTree } from "./queues.js";
import { Feed } from "./server.js";
import { stateBars } from "./state_bars.js";
import { focusOn } from "./timeline.js";

/** @returns {View} */
export function detailsView() {
  const [about, subtree, lists, bars, past] = [h("div.stack"), queueTree(), h("div.columns"), h("div"), h("div")];
  const lines = h("input", { type: "checkbox", checked: true });
  const history = panel(["History", h("span.tools", h("label", lines, " log lines"))], past);
  const rest = h("div.stack", { hidden: true }, subtree.root, panel("States in time", bars), lists, history);
  lines.addEventListener("input", () => history.classList.toggle("brief", !lines.checked));
  let now;

  /** @param {Details} answer */
  function draw(answer, question) {
    rest.hidden = false;
    subtree.root.hidden = !answer.queues?.length;
    if (answer.queues) subtree.draw(answer.queues, null);
    if (answer.kind === "queue") focusOn(question.id);
    patch(about, h("div.columns", summary(answer), answer.why && reasons(answer.why)));
    patch(
      lists,
      LISTS.map(([key, draw]) => answer[key]?.length > 0 && draw(answer[key], answer)),
    );
  }

  function fail(error) {
    rest.hidden = true;
    patch(about, h("p.error", { role: "alert" }, suggesting(error.message)));
  }

  const feeds = [
    new Feed("details", about, draw, fail),
    new Feed("state_spans", bars, (spans) => patch(bars, stateBars(spans, now.ms))),
    new Feed("history", past, (events) => patch(past, historyOf(events, now))),
  ];

  /** @type {View["update"]} */
  async function update({ id, at, zoom, bars: page, events }, moment) {
    now = moment;
    const [start, end] = zoom ? visibleSpan() : [];
    await feeds[0].want({ id, at });
    await Promise.all([
      feeds[1].want({ id, start, end, page, at: page ? null : at }),
      feeds[2].want({ id, page: events, at: events ? null : at }),
    ]);
  }

  return { root: h("div.stack", about, rest), feeds, update };
}

/** The ids that a refusal suggests become links. */
function suggesting(message) {
  const [, before, ids, more] =
    /^(.*(?:; the nearest are|['"] could be) )(.*?)( and [\d,]+ more)?$/s.exec(message) ?? [];
  return ids ? [before, ids.split(", ").map((id, index) => [index > 0 && ", ", idLink(id)]), more] : message;
}

/** @param {(value: any) => unknown} show */
const optional = (name, value, show = String) => value != null && value !== "" && [name, show(value)];
const sized = (mb, vcores) => [memory(mb), ", ", number(vcores), vcores === 1 ? " vcore" : " vcores"];
const ending = (row) =>
  row.ended !== null && [
    ["Ended", time(row.ended)],
    ["Exit status", known(row.exit_status)],
    optional("Cause", row.cause),
  ];

const FACTS = {
  app: (app) => [
    ["Name", known(app.name)],
    ["User", user(app.user)],
    ["Queue", idLink(app.queue)],
    ["Type", known(app.type)],
    ["Priority", known(app.priority)],
    ["Allocated", memory(app.allocated_mb)],
    ["Reserved", memory(app.reserved_mb)],
    ["Pending", memory(app.pending_mb)],
    ["AM size", memory(app.am_mb)],
    ["Submitted", time(app.submitted)],
    optional("AM got room", app.am_granted, time),
    optional("Ended", app.ended, time),
    app.final_status !== "UNDEFINED" && ["Final status", state(app.final_status)],
    optional("Killed by", app.killed_by),
  ],
  attempt: (row) => [
    ["Application", idLink(row.app)],
    optional("AM container", row.am_container, idLink),
    ["Started", time(row.started)],
    ...(ending(row) || []),
  ],
  container: (row) => [
    ["Application", idLink(row.app)],
    ["Attempt", idLink(row.attempt)],
    ["Node", idLink(row.node)],
    ["Size", sized(row.memory_mb, row.vcores)],
    row.state !== "RESERVED" && row.state !== "UNRESERVED" && ["Allocated", time(row.started)],
    ...(ending(row) || []),
  ],
  node: (node) => [
    ["Size", sized(node.memory_mb, node.vcores)],
    ["Used", sized(node.used_mb, node.used_vcores)],
    ["Reserved", memory(node.reserved_mb)],
    ["Partition", known(node.partition, (name) => name || "default")],
    ["Rack", known(node.rack)],
    node.attributes !== "{}" && ["Attributes", known(JSON.parse(node.attributes), attributeTags)],
  ],
  host: (host) => [["Attributes", attributeTags(host.attributes)]],
  queue: (queue, { queues }) => [
    optional("Parent", queue.parent, idLink),
    ["Used", sized(queue.used_mb, queue.used_vcores)],
    ...(queues.length > 1
      ? []
      : [
          ["AMs", [memory(queue.am_mb), " of at most ", memory(queue.am_limit_mb)]],
          ["Active applications", number(queue.active_apps)],
          ["Not yet active", number(queue.pending_apps)],
        ]),
    ["Applications", h("a", { href: viewHref({ view: "search", q: `queue:${queue.id}` }) }, "list them")],
  ],
};

/** @param {Details} answer */
function summary(answer) {
  const { kind, id, row } = answer;
  const noun = kind === "app" ? "application" : kind;
  const title = h("h1", h("span.quiet", noun), h("span.id", id), row?.state !== undefined && state(row.state));
  if (!row)
    return h(
      "section.panel",
      title,
      nothing(`This ${noun} is not in the cluster at this moment. Its whole life is below.`),
    );
  const words = row.diagnostics || row.report;
  return h(
    "section.panel",
    title,
    facts(FACTS[kind](row, answer)),
    words && [h("h3", row.report ? "Health report" : "Diagnostics"), h("pre.scroll", words)],
  );
}

/** @param {Why} why */
function reasons(why) {
  /** @type {Column<Holder>[]} */
  const holders = [
    ["Id", (row) => idLink(row.id)],
    ["User", (row) => user(row.user)],
    ["Memory", (row) => memory(row.memory_mb), "number"],
  ];
  /** @type {Column<Holder>[]} */
  const victims = [["Container", (row) => [idLink(row.id), row.am && h("span.tag", "AM")]], ...holders.slice(1)];
  return panel(
    ["Why", h("span.cause", why.cause)],
    h("p.summary", prose(why.summary)),
    h(
      "ul.reasons",
      why.reasons.map(({ basis, text }) => h("li", h("span.quiet", basis), h("span", prose(text)))),
    ),
    why.remedies.length > 0 && [
      h("h3", "What would help"),
      h(
        "ul.plain",
        why.remedies.map((text) => h("li", prose(text))),
      ),
    ],
    why.holders.length > 0 && h("details", h("summary", why.holders_title), table(holders, why.holders)),
    why.victims.length > 0 &&
      h("details", h("summary", counted(why.victims.length, "victim")), table(victims, why.victims)),
    evidence(why.evidence),
  );
}

/** @type {<Row>(title: string, column: keyof Row) => Column<Row>} */
const memoryColumn = (title, column) => [title, (row) => memory(row[column]), "number"];

/** @type {[key: string, draw: Function][]} */
const LISTS = [
  [
    "containers",
    (/** @type {Container[]} */ rows, { kind, containers_held: held }) =>
      panel(
        [
          "Containers at this moment",
          h("span.quiet", held > rows.length ? `the first ${rows.length} of ${count(held)}` : count(held)),
        ],
        table(
          [
            ["Container", (row) => idLink(row.id)],
            ["State", (row) => [state(row.state), row.ended !== null && h("span.quiet", " until its node reports it")]],
            kind === "node" ? ["User", (row) => user(row.user)] : ["Node", (row) => idLink(row.node)],
            memoryColumn("Memory", "memory_mb"),
            ["Allocated", (row) => (row.state === "RESERVED" ? null : time(row.started))],
          ],
          rows,
        ),
      ),
  ],
  [
    "nodes",
    (/** @type {ClusterNode[]} */ rows) =>
      panel(
        "Nodes",
        table(
          [
            ["Node", (row) => idLink(row.id)],
            ["State", (row) => state(row.state)],
            memoryColumn("Used", "used_mb"),
            memoryColumn("Size", "memory_mb"),
          ],
          rows,
        ),
      ),
  ],
  [
    "resizes",
    (/** @type {Resize[]} */ rows) =>
      panel(
        "Changes of size",
        table(
          [
            ["Requested", (row) => time(row.requested, row.seq)],
            memoryColumn("From", "old_mb"),
            memoryColumn("To", "new_mb"),
            ["Outcome", (row) => known(row.outcome)],
            ["Reason", (row) => row.reason, "wrap"],
          ],
          rows,
        ),
      ),
  ],
  [
    "users",
    (/** @type {QueueUser[]} */ rows) =>
      panel(
        "Users",
        table(
          [
            ["User", (row) => user(row.user)],
            memoryColumn("Used", "used_mb"),
            memoryColumn("Limit", "limit_mb"),
            memoryColumn("Pending", "pending_mb"),
            ["Active", (row) => number(row.active_apps), "number"],
            ["Not yet active", (row) => number(row.pending_apps), "number"],
          ],
          rows,
        ),
      ),
  ],
  [
    "settings",
    (/** @type {{ name: string, value: string }[]} */ rows) =>
      panel(
        "Settings",
        table(
          [
            ["Property", (row) => h("span.id", row.name)],
            ["Value", (row) => row.value, "rest"],
          ],
          rows,
        ),
      ),
  ],
];
