// The page of one application, attempt, container, node or queue.

import { bound, viewHref } from "./address.js";
import {
  facts,
  idLink,
  known,
  memory,
  nothing,
  number,
  panel,
  queueOf,
  resources,
  state,
  suggesting,
  table,
  time,
  user,
} from "./components.js";
import { visibleSpan } from "./cursor.js";
import { h, patch } from "./dom.js";
import { count } from "./format.js";
import { historyOf } from "./history.js";
import { lifeOf } from "./life.js";
import { attributeTags } from "./nodes.js";
import { queueWaiting } from "./queue_waiting.js";
import { queueTree } from "./queues.js";
import { Feed } from "./server.js";
import { stateBars } from "./state_bars.js";
import { focusOn } from "./timeline.js";
import { trialPanel } from "./trial.js";
import { reasons } from "./why.js";

/** @returns {View} */
export function detailsView() {
  const [heading, about, life, waiting] = [
    h("div"),
    h("div.stack"),
    h("div", { id: "life" }),
    h("div.stack", { id: "queue-waiting" }),
  ];
  const [subtree, lists, bars, past, trial] = [queueTree(), h("div.columns"), h("div"), h("div"), trialPanel()];
  const [lines, containers] = [h("input", { type: "checkbox", checked: true }), h("input", { type: "checkbox" })];
  const [containersLabel, wantsContainers] = [h("label", containers, " its containers too"), bound(containers, "all")];
  const history = panel(["History", h("span.tools", containersLabel, h("label", lines, " log lines"))], past);
  const rest = h("div.stack", { hidden: true }, subtree.root, panel("States in time", bars), lists, history);
  lines.addEventListener("input", () => history.classList.toggle("brief", !lines.checked));
  let now;
  let kind;

  /** @param {Details} answer */
  function draw(answer, question) {
    kind = answer.kind;
    rest.hidden = false;
    subtree.root.hidden = !answer.queues?.length;
    containersLabel.hidden = kind === "container" || kind === "queue";
    if (answer.queues) subtree.draw(answer.queues, null);
    if (kind === "queue") focusOn(question.id);
    patch(heading, title(answer));
    patch(about, h("div.columns", summary(answer), answer.why && !answer.comes_later && reasons(answer.why)));
    patch(
      lists,
      LISTS.map(([key, draw]) => answer[key]?.length > 0 && draw(answer[key], answer)),
    );
  }

  function fail(error) {
    kind = undefined;
    rest.hidden = true;
    patch(heading);
    patch(about, h("p.error", { role: "alert" }, suggesting(error.message)));
  }

  const feeds = {
    details: new Feed("details", about, draw, fail),
    spans: new Feed("state_spans", bars, (spans) => patch(bars, stateBars(spans, now.ms))),
    history: new Feed("history", past, (events) => patch(past, historyOf(events, now))),
    life: new Feed("life", life, (answer) => patch(life, lifeOf(answer, now.ms))).resting(),
    waiting: new Feed("queue_waiting", waiting, (answer) => patch(waiting, queueWaiting(answer, now.ms))).resting(),
  };

  /** @type {View["update"]} */
  async function update({ id, at, zoom, bars: page, events }, moment) {
    now = moment;
    const [start, end] = zoom ? visibleSpan() : [];
    await feeds.details.want({ id, at });
    if (!kind) return;
    trial.update(start, end);
    await Promise.all([
      feeds.spans.want({ id, start, end, page, at: page ? null : at }),
      feeds.history.want({ id, all: wantsContainers(), page: events, at: events ? null : at }),
      kind === "app" && feeds.life.want({ id }),
      kind === "queue" && feeds.waiting.want({ id, start, end }),
    ]);
  }

  const root = h("div.stack", heading, life, waiting, trial.root, about, rest);
  return { root, feeds: [...Object.values(feeds), trial], update };
}

/** @param {(value: any) => unknown} show */
const optional = (name, value, show = String) => value != null && value !== "" && [name, show(value)];
const sized = (mb, vcores, custom) => [
  mb === 0 ? "0 MB" : memory(mb),
  ", ",
  number(vcores),
  vcores === 1 ? " vcore" : " vcores",
  resources(custom),
];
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
    ["Queue", queueOf(app)],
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
    ["Size", sized(row.memory_mb, row.vcores, row.resources)],
    row.state !== "RESERVED" && row.state !== "UNRESERVED" && ["Allocated", time(row.started)],
    ...(ending(row) || []),
  ],
  node: (node) => [
    ["Size", sized(node.memory_mb, node.vcores, JSON.parse(node.resources))],
    ["Used", sized(node.used_mb, node.used_vcores, JSON.parse(node.used_resources))],
    ["Reserved", memory(node.reserved_mb)],
    ["Partition", known(node.partition, (name) => name || "default")],
    ["Rack", known(node.rack)],
    node.attributes !== "{}" && ["Attributes", known(JSON.parse(node.attributes), attributeTags)],
  ],
  host: (host) => [["Attributes", attributeTags(host.attributes)]],
  queue: (queue, { queues }) => [
    optional("Parent", queue.parent, idLink),
    ["Used", sized(queue.used_mb, queue.used_vcores, JSON.parse(queue.used_resources))],
    optional("Fair share", queue.fair_share_mb, memory),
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

const nounOf = (kind) => (kind === "app" ? "application" : kind);

/** @param {Details} answer */
function title({ kind, id, row, fails }) {
  return h("h1", h("span.quiet", nounOf(kind)), h("span.id", id), row?.state !== undefined && state(row.state, fails));
}

/** @param {Details} answer */
function summary(answer) {
  const { kind, row } = answer;
  const noun = nounOf(kind);
  const absence = answer.comes_later
    ? `This ${noun} is not in the cluster yet.`
    : `The log does not show this ${noun} by this moment, though it may be there.`;
  if (!row) return panel("At this moment", nothing(`${absence} All that the log has of it is below.`));
  const words = row.diagnostics || row.report;
  return panel(
    "At this moment",
    facts(FACTS[kind](row, answer)),
    words && [h("h3", row.report ? "Health report" : "Diagnostics"), h("pre.scroll", words)],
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
          h("span.quiet", held > rows.length ? `${rows.length} of ${count(held)}` : count(held)),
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
