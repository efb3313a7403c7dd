// The cluster at the moment, on one page.

import { address, changedHref, viewHref } from "./address.js";
import {
  amountIn,
  idLink,
  known,
  memory,
  nothing,
  number,
  prose,
  queueOf,
  resourceName,
  state,
  table,
  unknown,
  user,
} from "./components.js";
import { h, patch } from "./dom.js";
import { proseOf, rankOf, report, reportFailure, timeOf } from "./findings.js";
import { clockToTheSecond, count, counted, duration, percent } from "./format.js";
import { nodeMap } from "./nodes.js";
import { queueTree } from "./queues.js";
import { Feed, store } from "./server.js";

/** @returns {View} */
export function clusterView() {
  const [problem, summary, waiting] = [h("div"), h("div"), h("section.panel", { id: "waiting" })];
  const holders = h("section.panel");
  const [queues, nodes] = [queueTree(), nodeMap()];
  const body = h(
    "div.stack",
    { hidden: true },
    summary,
    h("div.cluster", queues.root, h("div.stack", { id: "work" }, waiting, holders), nodes.root),
  );
  const root = h("div", problem, body);

  /** @param {Overview} cluster */
  function draw(cluster) {
    patch(problem);
    body.hidden = false;
    nodes.draw(cluster);
    queues.draw(cluster.queues, cluster.memory_mb);
    patch(summary, worstFinding(), totals(cluster));
    patch(waiting, waitingList(cluster));
    patch(holders, holderList(cluster.holders));
  }

  function fail(error) {
    body.hidden = true;
    patch(problem, h("p.error", { role: "alert" }, error.message));
  }

  const feed = new Feed("overview", root, draw, fail);
  return { root, feeds: [feed], update: ({ at, all }) => feed.want({ at, all }) };
}

function worstFinding() {
  const [worst, ...others] = report()?.findings ?? [];
  if (reportFailure()) return h("p.headline.error", { role: "alert" }, `There is no report: ${reportFailure()}`);
  if (!worst) return h("p.headline.quiet", report() ? "The report has no findings." : "Looking for findings…");
  const more = h(
    "a",
    { href: viewHref({ view: "findings" }) },
    others.length ? `All ${counted(others.length + 1, "finding")}` : "Details",
  );
  return h(
    "p.headline",
    rankOf(worst, 1),
    timeOf(worst),
    h("span.line", { title: worst.summary }, proseOf(worst, worst.summary)),
    more,
  );
}

/** @param {Overview} cluster */
function totals(cluster) {
  const top = cluster.queues.find((queue) => queue.parent === null);
  const share = (used, all) => (used != null && all ? ` · ${percent(used / all)}` : "");
  const stateOf = cluster.node_columns.indexOf("state");
  const nodeStates = [...Map.groupBy(cluster.nodes, (node) => node[stateOf] ?? "")];
  const nodes = Object.fromEntries(nodeStates.map(([name, some]) => [name, some.length]));
  const started = cluster.started === null ? "its start is not shown" : `started ${clockToTheSecond(cluster.started)}`;
  const seen = cluster.known.all_apps ? "" : "at least ";
  return h(
    "div.totals",
    figure(
      "Memory",
      [memory(top?.used_mb), h("small", " of ", memory(cluster.memory_mb), share(top?.used_mb, cluster.memory_mb))],
      [memory(top?.reserved_mb), " reserved · ", memory(top?.pending_mb), " pending"],
    ),
    figure("Vcores", [
      number(top?.used_vcores),
      h("small", " of ", number(cluster.vcores), share(top?.used_vcores, cluster.vcores)),
    ]),
    Object.entries(cluster.resources).map(([name, all]) => {
      const used = amountIn(top?.used_resources ?? null, name);
      return figure(resourceName(name), [number(used), h("small", " of ", number(all), share(used, all))]);
    }),
    figure(
      "Containers",
      atLeast(cluster.containers.holding, seen),
      `${count(cluster.containers.reserved)} ${seen && "seen "}reserved`,
    ),
    figure("Applications", ...byState(cluster.apps, seen, (name) => viewHref({ view: "search", state: name }))),
    figure(
      "Nodes",
      ...byState(nodes, cluster.known.all_nodes ? "" : "at least ", (name) => changedHref({ nodes: name })),
    ),
    figure(
      "ResourceManager",
      h("small", store.source === "run" ? "built in" : ["Hadoop ", known(cluster.version)]),
      started,
    ),
  );
}

/** Without the RM's start, what has been seen is only a lower bound. */
function atLeast(many, seen) {
  return seen && !many ? unknown() : [h("small", seen), count(many)];
}

function figure(title, value, detail) {
  return h("div", h("div.quiet", title), h("div.figure", value), h("div.detail", detail));
}

/**
 * @param {Record<string, number>} counts
 * @param {string} seen
 * @param {(state: string) => string} hrefOf
 */
function byState({ RUNNING = 0, ...others }, seen, hrefOf) {
  const details = Object.entries(others).map(([name, many]) =>
    h("a.plain", { href: name ? hrefOf(name) : null }, `${count(many)} `, name ? state(name) : "in an unknown state"),
  );
  return [h("a.plain", { href: hrefOf("RUNNING") }, atLeast(RUNNING, seen), h("small", " running")), details];
}

/** @param {RunningApp[]} apps */
function holderList(apps) {
  /** @type {Column<RunningApp>[]} */
  const columns = [
    ["Application", (app) => [h("div.line", idLink(app.id)), h("div.line", known(app.name))], "wide"],
    ["User", (app) => user(app.user)],
    ["Queue", (app) => queueOf(app, app.queue?.split(".").pop())],
    ["Allocated", (app) => memory(app.allocated_mb), "number"],
  ];
  return [
    h("h2", "Largest running applications"),
    apps.length ? table(columns, apps) : nothing("No application is seen to run."),
  ];
}

/** @param {Overview} cluster */
function waitingList({ waiting: { total, rows }, known: { all_asks: allAsks, all_apps: allApps } }) {
  const items = rows.map((app) =>
    h(
      "li",
      h(
        "div.row",
        idLink(app.id),
        h("span.line", app.name),
        h("span.cause", app.cause === "none" ? "no obstacle" : app.cause),
        h("span.number", app.since ? duration(app.waited_ms, false) : ["wants ", memory(app.wanted_mb)]),
      ),
      h("div", h("span.quiet", user(app.user), " in ", queueOf(app), " · "), prose(app.summary)),
    ),
  );
  const hidden = allApps ? "what running applications ask for" : "every application at this moment";
  const none =
    allAsks && allApps ? "No application is waiting." : `None is seen to wait, but the events do not show ${hidden}.`;
  return [
    h(
      "h2",
      "Waiting applications",
      total > rows.length
        ? h(
            "a",
            { href: !address().all && changedHref({ all: 1 }), title: "Show more" },
            `the worst ${rows.length} of ${count(total)}`,
          )
        : h("span.quiet", atLeast(total, allApps ? "" : "at least ")),
    ),
    items.length ? h("ul.waits.scroll", items) : nothing(none),
  ];
}
