// Starts the page, and keeps all of it at the moment that the address names.

import { address, change, go, onAddress, tabHref, viewHref } from "./address.js";
import { capacityView } from "./capacity.js";
import { clusterView } from "./cluster.js";
import { showMoment, showMomentError, showRecording, startControls } from "./controls.js";
import { detailsView } from "./details.js";
import { diffView } from "./diff.js";
import { byId, h, patch } from "./dom.js";
import { findingsView, onReport, refreshReport, report } from "./findings.js";
import { startKeys } from "./keys.js";
import { searchView } from "./search.js";
import { ask, store } from "./server.js";
import { sqlView } from "./sql.js";
import { drawTimeline, startTimeline } from "./timeline.js";

/** @type {Map<string | undefined, [title: string, make: () => View]>} */
const VIEWS = new Map([
  [undefined, ["Cluster", clusterView]],
  ["search", ["Applications", searchView]],
  ["findings", ["Findings", findingsView]],
  ["diff", ["Difference", diffView]],
  ["sql", ["SQL", sqlView]],
  ["capacity", ["Capacity", capacityView]],
]);
const POLL_MS = 1500;
// The moment and its view share one replay if they go in turn, but a slow view must not stop the clock.
const PATIENCE_MS = 500;

/** @type {View & { key: string }} */
let shown;
let busy = false;
let outdated = false;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function refresh() {
  outdated = true;
  if (!store.digest) return;
  // First, so that the server works while the rest is drawn.
  const caughtUp = busy || catchUp();
  drawChrome();
  await caughtUp;
}

async function catchUp() {
  busy = true;
  while (outdated) {
    outdated = false;
    await drawMoment(address()).catch(reportError);
  }
  busy = false;
}

async function drawMoment(asked) {
  const root = byId("view");
  let moment;
  try {
    moment = await ask("moment", { at: asked.at });
  } catch (error) {
    showMomentError(error, asked.at);
    root.classList.add("stale");
    return;
  }
  root.classList.remove("stale");
  // The store may have grown since the last poll.
  if (moment.store.digest !== store.digest) {
    Object.assign(store, moment.store);
    drawChrome();
  }
  showMoment(moment, asked.at);
  const drawn = openView(asked)
    .update(asked, moment)
    .then(() => (root.dataset.at = asked.at ?? "end"));
  await Promise.race([drawn, pause(PATIENCE_MS)]);
}

function openView({ id, view }) {
  const key = JSON.stringify([id, view, Boolean(store.span)]);
  if (key !== shown?.key) {
    for (const feed of shown?.feeds ?? []) feed.cancel();
    const [title, make] = id ? [id, detailsView] : (VIEWS.get(view) ?? ["Not found", missingView]);
    shown = { key, ...(store.span || view === "sql" ? make : emptyView)() };
    byId("view").replaceChildren(shown.root);
    delete byId("view").dataset.at;
    document.title = `${title} · ${store.name} · clew`;
  }
  return shown;
}

function missingView() {
  return { root: h("p.error", { role: "alert" }, `There is no view “${address().view}”.`), update: async () => {} };
}

function emptyView() {
  const root = h(
    "section.panel.empty",
    h("h1", "This store holds no events yet"),
    h("p", "The page fills by itself as soon as it does."),
    h("pre", `clew import ${store.name} resourcemanager.log\nclew run ${store.name} scenario.yaml`),
  );
  return { root, update: async () => {} };
}

function drawChrome() {
  const { id, view, q } = address();
  const links = [...VIEWS].map(([name, [title]]) => {
    const findings = name === "findings" && report()?.findings?.length;
    const link = { href: tabHref(name), "aria-current": !id && view === name && "page" };
    return h("a", link, title, findings ? h("span.badge", String(findings)) : null);
  });
  patch(byId("nav"), links);
  patch(
    byId("store"),
    store.name,
    store.span && ` · ${store.source === "run" ? "run" : store.recording ? "recorded" : "imported"}`,
  );
  byId("time").hidden = !store.span;
  if (document.activeElement !== byId("search")) byId("search").value = (view === "search" && q) || "";
  drawTimeline();
}

async function follow() {
  for (;;) {
    const trouble = byId("trouble");
    try {
      const latest = await ask("store");
      const changed = latest.digest !== store.digest || !trouble.hidden;
      Object.assign(store, latest);
      trouble.hidden = true;
      showRecording();
      if (changed) await Promise.race([refresh(), pause(POLL_MS)]);
      refreshReport();
    } catch (error) {
      trouble.textContent = error.message;
      trouble.hidden = false;
    }
    await pause(POLL_MS);
  }
}

function startSearch() {
  const box = byId("search");
  box.addEventListener("input", () => {
    if (address().view === "search") change({ q: box.value, page: null });
    else go(viewHref({ view: "search", q: box.value }));
  });
  box.addEventListener("keydown", (key) => {
    if (key.key === "Enter") shown?.choose?.();
  });
}

onAddress(refresh);
onReport(refresh);
// A phone gets fewer ticks.
matchMedia("(max-width: 700px)").addEventListener("change", refresh);
startTimeline();
startControls();
startKeys([...VIEWS.keys()]);
startSearch();
follow();
