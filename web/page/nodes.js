// The nodes: a tile for each while they are few, and a heat map when they are many.

import { bound } from "./address.js";
import { amountIn, idLink, known, memory, nothing, number, resourceName, state, table, toneOf } from "./components.js";
import { h, patch } from "./dom.js";
import { count, counted, percent } from "./format.js";
import { heatMap } from "./heat_map.js";
import { sum } from "./numbers.js";

const MOST_TILES = 30;
const VAST = 200;
const MOST_TROUBLED = 50;
const MOST_GROUPS = 60;
const byName = new Intl.Collator("en", { numeric: true }).compare;

export function nodeMap() {
  const measure = h("select", { "aria-label": "Measure" });
  const grouping = h("select", { "aria-label": "Group nodes by" });
  const order = h(
    "select",
    { "aria-label": "Order of nodes" },
    h("option", { value: "name" }, "in name order"),
    h("option", { value: "usage" }, "fullest first"),
  );
  const filter = h("input", { type: "search", placeholder: "Name, state, attribute", "aria-label": "Filter nodes" });
  const [tally, tiles, troubled] = [h("span.quiet"), h("div"), h("div")];
  const heat = heatMap(describe);
  const root = h(
    "section.panel",
    { id: "nodes" },
    h("h2", "Nodes", tally, h("span.tools", measure, grouping, order, filter)),
    tiles,
    heat.root,
    troubled,
  );
  const inNameOrder = nameSorter();
  const chosen = {
    measure: bound(measure, "measure", "memory"),
    grouping: bound(grouping, "group", "partition"),
    order: bound(order, "order", "name"),
    filter: bound(filter, "nodes"),
  };
  let nodes = [];

  function draw() {
    const attributes = namesIn(nodes, "attributes", (some) => some);
    offer(grouping, ["partition", "state", "rack", ...attributes], chosen.grouping, (name) => `by ${name}`);
    offer(measure, ["memory", "vcores", ...namesIn(nodes, "resources", JSON.parse)], chosen.measure, resourceName);
    const shown = nodes.filter(matcher(chosen.filter()));
    for (const node of shown) {
      [node.used, node.whole] = amountsOf(node, measure.value);
      node.share = node.used === null || node.whole === null ? null : node.used / (node.whole || 1);
    }
    if (chosen.order() === "usage") shown.sort((one, other) => (other.share ?? -1) - (one.share ?? -1));
    const groups = groupsOf(shown, grouping.value);
    root.classList.toggle("vast", nodes.length > VAST);
    const few = shown.length <= MOST_TILES;
    patch(
      tally,
      shown.length < nodes.length
        ? `${count(shown.length)} of ${count(nodes.length)}`
        : nodes.length > 0 && count(nodes.length),
    );
    patch(
      tiles,
      few &&
        groups.map((group) => [
          h("h3", group.title),
          h(
            "div.tiles",
            group.nodes.map((node) => tile(node, measure.value)),
          ),
        ]),
      !shown.length && nothing(nodes.length ? "No node matches." : "No node has been seen by this moment."),
    );
    heat.draw(few ? [] : groups);
    patch(troubled, !few && inTrouble(shown));
  }

  return {
    root,
    draw: (cluster) => {
      nodes = inNameOrder(nodesOf(cluster));
      draw();
    },
  };
}

export function attributeTags(attributes) {
  return Object.entries(attributes ?? {}).map(([key, value]) =>
    h("span.tag", { title: key }, `${key.split("/").pop()}${value === "" ? "" : `=${value}`}`),
  );
}

/**
 * @param {Overview} cluster
 * @returns {ClusterNode[]}
 */
function nodesOf({ node_columns: columns, nodes }) {
  const parsed = new Map();
  return nodes.map((values) => {
    const node = /** @type {any} */ ({});
    columns.forEach((column, index) => {
      node[column] = values[index];
    });
    if (!parsed.has(node.attributes)) parsed.set(node.attributes, JSON.parse(node.attributes));
    node.attributes = parsed.get(node.attributes);
    return node;
  });
}

/** Comparing names as people do is slow, so their order is kept from one moment to the next. */
function nameSorter() {
  let places = new Map();
  return (nodes) => {
    if (nodes.some((node) => !places.has(node.id))) {
      const ids = new Set([...places.keys(), ...nodes.map((node) => node.id)]);
      places = new Map([...ids].sort(byName).map((id, place) => [id, place]));
    }
    for (const node of nodes) node.place = places.get(node.id);
    return nodes.sort((one, other) => one.place - other.place);
  };
}

function namesIn(nodes, column, read) {
  return [...new Set(nodes.map((node) => node[column]))].flatMap((some) => Object.keys(read(some) ?? {})).sort();
}

/** What the address names stays on offer, even at a moment when no node has it. */
function offer(select, names, chosen, label) {
  const choices = [...new Set([...names, chosen()])];
  patch(
    select,
    choices.map((name) => h("option", { value: name }, label(name))),
  );
  chosen();
}

/** @param {ClusterNode} node */
function amountsOf(node, measure) {
  if (measure === "memory") return [node.used_mb, node.memory_mb];
  if (measure === "vcores") return [node.used_vcores, node.vcores];
  return [amountIn(node.used_resources, measure), amountIn(node.resources, measure)];
}

function matcher(text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return () => true;
  return (node) => {
    const about = [
      node.id,
      node.state,
      node.partition,
      node.rack,
      ...Object.entries(node.attributes ?? {}).map((pair) => pair.join("=")),
    ];
    const all = about.join(" ").toLowerCase();
    return words.every((word) => all.includes(word));
  };
}

function groupsOf(nodes, by) {
  const nameOf = (node) => {
    if (by.includes("/") && node.attributes === null) return "unknown attributes";
    if (by.includes("/"))
      return Object.hasOwn(node.attributes, by) ? `${by.split("/").pop()}=${node.attributes[by]}` : `without ${by}`;
    if (by === "partition" && node.partition !== null)
      return node.partition ? `partition ${node.partition}` : "default partition";
    return node[by] ?? `unknown ${by}`;
  };
  let groups = [...Map.groupBy(nodes, nameOf)].sort(([one], [other]) => byName(one, other));
  if (groups.length > MOST_GROUPS) {
    const rest = groups.splice(MOST_GROUPS - 1);
    groups = [...groups, [`${count(rest.length)} more groups, in order`, rest.flatMap(([, members]) => members)]];
  }
  return groups.map(([name, members]) => {
    const working = members.filter(
      (node) => node.state === null || node.state === "RUNNING" || node.state === "DECOMMISSIONING",
    );
    const capacity = sum(working, (node) => node.whole);
    const usage = working.some((node) => node.share === null)
      ? " · usage unknown"
      : capacity
        ? ` · ${percent(sum(working, (node) => node.used) / capacity)} used`
        : "";
    return { nodes: members, title: `${name} · ${counted(members.length, "node")}${usage}` };
  });
}

/** @param {ClusterNode} node */
function usageOf(node, measure) {
  const [used, whole] = amountsOf(node, measure);
  if (measure !== "memory") return [number(used), " of ", number(whole), ` ${resourceName(measure)}`];
  return [
    memory(node.used_mb),
    " of ",
    memory(node.memory_mb),
    node.reserved_mb ? [" · ", memory(node.reserved_mb), " reserved"] : null,
  ];
}

/** @param {ClusterNode} node */
function customUsage(node) {
  return Object.keys(JSON.parse(node.resources ?? "{}")).map((name) => [name, usageOf(node, name)]);
}

/** @param {ClusterNode} node */
function tile(node, measure) {
  const fill =
    node.share === null
      ? h("div.gauge.hatched")
      : h("div.gauge", h("i.used", { style: { width: percent(Math.min(node.share, 1)) } }));
  return h(
    `div.tile.${toneOf(node.state)}`,
    h("div.row", h("span.line", { title: node.id }, idLink(node.id)), node.state !== "RUNNING" && state(node.state)),
    fill,
    h("div", usageOf(node, measure), " ", attributeTags(node.attributes)),
    customUsage(node)
      .filter(([name]) => name !== measure)
      .map(([, usage]) => h("div", usage)),
    node.state !== "RUNNING" && node.report && h("div.line.quiet", { title: node.report }, node.report),
  );
}

/** @param {ClusterNode} node */
function describe(node) {
  const place = [node.partition && `partition ${node.partition}`, node.rack].filter(Boolean).join(" · ");
  return [
    h("b", node.id),
    state(node.state),
    h("span", usageOf(node, "memory")),
    h("span", usageOf(node, "vcores")),
    customUsage(node).map(([, usage]) => h("span", usage)),
    place && h("span", place),
    attributeTags(node.attributes),
  ];
}

/** @param {ClusterNode[]} nodes */
function inTrouble(nodes) {
  const rank = (node) => ["bad", "waiting", "gone", "passing"].indexOf(toneOf(node.state));
  const troubled = nodes
    .filter((node) => node.state !== null && node.state !== "RUNNING")
    .sort((one, other) => rank(one) - rank(other));
  if (!troubled.length) return null;
  /** @type {Column<ClusterNode>[]} */
  const columns = [
    ["Node", (node) => idLink(node.id)],
    ["State", (node) => state(node.state)],
    ["Partition", (node) => known(node.partition, (name) => name || "default")],
    ["Attributes", (node) => known(node.attributes, attributeTags)],
    ["Health report", (node) => node.report, "wide"],
  ];
  const some = troubled.length > MOST_TROUBLED ? `, the first ${MOST_TROUBLED}` : "";
  return [
    h("h3", `${counted(troubled.length, "node")} not running${some}`),
    table(columns, troubled.slice(0, MOST_TROUBLED)),
  ];
}
