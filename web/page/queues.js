// The queue tree: what each queue holds and wants, against its guarantee and its maximum.

import { address, bound, change } from "./address.js";
import { amountIn, idLink, memory, nothing, number, resourceName, table, unknown } from "./components.js";
import { h, patch, targetOf } from "./dom.js";
import { count, size } from "./format.js";
import { sum } from "./numbers.js";

const FEW = 25;

export function queueTree() {
  const filter = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter queues" });
  const idle = h("input", { type: "checkbox" });
  const [tally, body] = [h("span.quiet"), h("div")];
  const tools = h("span.tools", h("label", idle, " idle too"), filter);
  const root = h("section.panel", { id: "queues" }, h("h2", "Queues", tally, tools), body, key());
  const [filterText, wantsIdle] = [bound(filter, "queues"), bound(idle, "idle")];
  const folds = () => new Set(address().folds?.split(","));
  let [queues, clusterMb] = [[], null];

  function draw() {
    const [many, toggled, withIdle] = [queues.length > FEW, folds(), wantsIdle()];
    const words = many ? filterText().trim().toLowerCase() : "";
    const wanted = (queue) => (words ? queue.id.toLowerCase().includes(words) : !many || withIdle || isBusy(queue));
    const rows = flatten(
      queues,
      wanted,
      (queue, depth) => Boolean(words) || (depth === 0 || !many) !== toggled.has(queue.id),
    );
    tools.hidden = !many;
    patch(
      tally,
      rows.length < queues.length
        ? `${count(rows.length)} of ${count(queues.length)}`
        : queues.length > 0 && count(queues.length),
    );
    patch(
      body,
      rows.length
        ? table(columns(queues, clusterMb), rows)
        : nothing(words ? "No queue matches." : "No queue has been seen by this moment."),
    );
  }

  root.addEventListener("click", (click) => {
    const id = targetOf(click).closest("button.fold")?.getAttribute("data-queue");
    if (!id) return;
    const toggled = folds();
    if (!toggled.delete(id)) toggled.add(id);
    change({ folds: [...toggled].join(",") });
  });
  return {
    root,
    draw: (latest, size) => {
      [queues, clusterMb] = [latest, size];
      draw();
    },
  };
}

const isBusy = (queue) => queue.used_mb !== 0 || queue.pending_mb || queue.active_apps || queue.pending_apps;

/**
 * The rows to show, parents first. A queue is shown if it, or one below it, is wanted.
 * @param {Queue[]} queues
 */
function flatten(queues, wanted, isOpen) {
  /** @type {Map<Words, Queue[]>} */
  const children = new Map(queues.map((queue) => [queue.id, []]));
  const sorted = queues.toSorted((one, other) => one.id.localeCompare(other.id, "en", { numeric: true }));
  for (const queue of sorted) children.get(queue.parent)?.push(queue);
  const visit = (queue, depth) => {
    const own = children.get(queue.id) ?? [];
    const below = own.flatMap((child) => visit(child, depth + 1));
    const counts = own.length ? sumOf(own, children) : {};
    if (depth && !below.length && !wanted(queue)) return [];
    const open = below.length ? isOpen(queue, depth) : null;
    return [{ ...queue, ...counts, depth, open }, ...(open ? below : [])];
  };
  return sorted.filter((queue) => !children.has(queue.parent)).flatMap((queue) => visit(queue, 0));
}

/** Only leaves count their applications. */
function sumOf(queues, children) {
  const parts = queues.map((queue) =>
    children.get(queue.id).length ? sumOf(children.get(queue.id), children) : queue,
  );
  const total = (name) => (parts.some((part) => part[name] === null) ? null : sum(parts, (part) => part[name]));
  return { active_apps: total("active_apps"), pending_apps: total("pending_apps") };
}

/**
 * Fair shares and custom resources have columns only where the cluster has them.
 * @param {Queue[]} queues
 * @returns {Column<Queue>[]}
 */
function columns(queues, clusterMb) {
  /** @type {(title: string, cell: (queue: Queue) => unknown) => Column<Queue>} */
  const figure = (title, cell) => [title, cell, "number"];
  const custom = new Set(queues.flatMap((queue) => Object.keys(JSON.parse(queue.used_resources ?? "{}"))));
  const isFair = queues.some((queue) => queue.fair_share_mb !== null);
  return [
    ["Queue", name],
    ["", (queue) => gauge(queue, clusterMb), "gauged"],
    figure("Used", (queue) => memory(queue.used_mb)),
    ...[...custom].map((one) => figure(resourceName(one), (queue) => number(amountIn(queue.used_resources, one)))),
    figure("Reserved", (queue) => memory(queue.reserved_mb)),
    figure("Pending", (queue) => memory(queue.pending_mb)),
    ...(isFair ? [figure("Fair share", (queue) => memory(queue.fair_share_mb))] : []),
    figure(isFair ? "Minimum" : "Guarantee", (queue) => memory(queue.guaranteed_mb)),
    figure("Maximum", (queue) => memory(queue.max_mb)),
    figure("Apps +waiting", apps),
  ];
}

function name(queue) {
  const button = {
    type: "button",
    "data-queue": queue.id,
    "aria-expanded": String(queue.open),
    "aria-label": `Children of ${queue.id}`,
  };
  const fold = queue.open === null ? h("span.fold") : h("button.fold", button);
  return h(
    "span.branch",
    { style: { paddingLeft: `${queue.depth * 12}px` } },
    fold,
    idLink(queue.id, queue.depth ? queue.id.split(".").pop() : queue.id),
  );
}

/** @param {Queue} queue */
function apps(queue) {
  return [number(queue.active_apps), queue.pending_apps ? h("b", ` +${count(queue.pending_apps)}`) : null];
}

/**
 * The whole width is the maximum, or if that is unknown, the cluster.
 * @param {Queue} queue
 */
function gauge({ used_mb, reserved_mb, pending_mb, guaranteed_mb, max_mb }, clusterMb) {
  if (used_mb === null) return h("div.gauge.hatched", { title: "Unknown" });
  if ((max_mb ?? clusterMb) === null) return h("span.quiet", "limits ", unknown());
  const whole = Math.max(max_mb ?? clusterMb, used_mb, 1);
  const width = (mb) => ({ style: { width: `${(100 * mb) / whole}%` } });
  const unmet = Math.min(pending_mb ?? 0, whole - used_mb);
  return h(
    "div.gauge",
    { role: "img", "aria-label": `${size(used_mb)} used of ${size(whole)}` },
    h("i.used", width(used_mb - (reserved_mb ?? 0))),
    h("i.reserved", width(reserved_mb)),
    h("i.wanted", { ...width(unmet), hidden: !unmet }),
    guaranteed_mb !== null && h("i.guarantee", { style: { left: `${(100 * guaranteed_mb) / whole}%` } }),
    (pending_mb ?? 0) > unmet && h("i.beyond", { title: "More is pending than the maximum allows" }, "»"),
  );
}

function key() {
  const entry = (kind, text) => h("span", h(`i.swatch.${kind}`), text);
  return h(
    "p.key",
    entry("used", "allocated"),
    entry("reserved", "reserved"),
    entry("wanted", "pending"),
    entry("guarantee", "guarantee"),
    h("span", "A whole bar is the maximum, or failing that the cluster."),
  );
}
