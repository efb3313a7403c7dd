// The list of applications at the moment, and whatever else a search finds.

import { address, changedHref, go, viewHref } from "./address.js";
import {
  idLink,
  known,
  memory,
  nothing,
  pager,
  panel,
  queueOf,
  state,
  table,
  time,
  unknown,
  user,
} from "./components.js";
import { byId, h, patch } from "./dom.js";
import { count, duration, msOf } from "./format.js";
import { sum } from "./numbers.js";
import { Feed } from "./server.js";

const TITLES = {
  apps: "Applications",
  nodes: "Nodes",
  queues: "Queues",
  attempts: "Attempts",
  containers: "Containers",
};

/** @returns {View} */
export function searchView() {
  const root = h("div.stack");
  /** @type {string[]} */
  let found = [];
  let nowMs;
  const feed = new Feed("search", root, (answer, question) => {
    found = [answer.apps, answer.unseen, answer.later, ...Object.values(answer.others)].flatMap(({ rows }) =>
      rows.map((row) => row.id),
    );
    patch(root, results(answer, question, nowMs));
  });
  /** @param {Record<string, string>} asked */
  const want = ({ at, q, state, sort, page }) => feed.want({ at, q, state, sort, page });

  /** Enter in the search box opens the only result, or the one with exactly that id. */
  async function choose() {
    await want(address());
    const id =
      found.length === 1
        ? found[0]
        : found.find((one) =>
            address()
              .q?.split(/[\s,;]+/)
              .includes(one),
          );
    /** @type {HTMLElement | null} */
    const first = root.querySelector("a.id");
    if (id) go(viewHref({ id }));
    if (id) byId("search").blur();
    else first?.focus();
  }

  return {
    root,
    feeds: [feed],
    choose,
    update: (asked, moment) => {
      nowMs = moment.ms;
      return want(asked);
    },
  };
}

/** @param {SearchResults} results */
function results({ apps, states, all_apps: allApps, later, unseen, others }, question, nowMs) {
  const elsewhere = Object.entries(others).filter(([, some]) => some.rows.length);
  if (question.q && !states.length && !later.rows.length && !unseen.rows.length && !elsewhere.length) {
    return panel("Search", nothing(`Nothing in the log matches “${question.q}”.`));
  }
  /** @type {Column<LaterApp>[]} */
  const laterColumns = [
    ["Application", (app) => idLink(app.id)],
    ["User", (app) => user(app.user)],
    ["Queue", (app) => queueOf(app)],
    ["Submitted", (app) => time(app.submitted)],
    ["Name", (app) => known(app.name), "wide"],
  ];
  return [
    elsewhere.map(([kind, { rows, more }]) =>
      panel(
        TITLES[kind],
        h(
          "div.row.wrap",
          rows.map(({ id }) => idLink(id)),
          more && h("span.quiet", "and more"),
        ),
      ),
    ),
    (states.length > 0 || !question.q) &&
      panel(
        ["Applications", stateChoices(states, question.state, allApps)],
        apps.rows.length
          ? table(columns(question.sort ?? "-id", nowMs), apps.rows)
          : nothing(
              allApps
                ? "There are none at this moment."
                : "The log shows none at this moment, but it does not show them all.",
            ),
        pager(apps, "page"),
      ),
    unseen.rows.length > 0 &&
      panel(
        `Applications that may be there already, but that the log shows only later${unseen.more ? ", the first few" : ""}`,
        table(laterColumns, unseen.rows),
      ),
    later.rows.length > 0 &&
      panel(`Applications after this moment${later.more ? ", the first few" : ""}`, table(laterColumns, later.rows)),
  ];
}

/** @param {SearchResults["states"]} states */
function stateChoices(states, chosen, allApps) {
  const tally = (many) => (allApps ? count(many) : many ? `at least ${count(many)}` : unknown());
  const choice = (name, many) =>
    h(
      "a",
      { href: changedHref({ state: name, page: null }), "aria-current": name === chosen && "true" },
      name ? state(name) : "All",
      " ",
      tally(many),
    );
  const named = states.filter((row) => row.state !== null);
  if (chosen && !named.some((row) => row.state === chosen)) named.push({ state: chosen, count: 0 });
  return h(
    "span.choices",
    choice(
      undefined,
      sum(states, (row) => row.count),
    ),
    named.map((row) => choice(row.state, row.count)),
  );
}

/** @returns {Column<App>[]} */
function columns(sort, nowMs) {
  const sortable = (title, name) => {
    const arrow = { [name]: " ▲", [`-${name}`]: " ▼" }[sort];
    return h(
      "a.plain",
      { href: changedHref({ sort: sort === `-${name}` ? name : `-${name}`, page: null }) },
      title,
      typeof arrow === "string" && arrow,
    );
  };
  return [
    [sortable("Application", "id"), (app) => idLink(app.id)],
    [sortable("Name", "name"), (app) => known(app.name, (name) => h("span", { title: name }, name)), "wide"],
    [sortable("User", "user"), (app) => user(app.user)],
    [sortable("Queue", "queue"), (app) => queueOf(app)],
    [sortable("State", "state"), (app) => state(app.state, app.listed_as === "FAILED")],
    [
      sortable("Final status", "final_status"),
      (app) => (app.final_status === "UNDEFINED" ? "" : state(app.final_status)),
    ],
    [sortable("Allocated", "allocated_mb"), (app) => memory(app.allocated_mb), "number"],
    [sortable("Submitted", "submitted"), (app) => time(app.submitted)],
    ["Elapsed", (app) => known(elapsedMs(app, nowMs), duration), "number"],
  ];
}

/**
 * Unknown where its end is not in the log, as for one that a restart made the RM forget.
 * @param {App} app
 */
function elapsedMs({ state, submitted, ended }, nowMs) {
  const isLive = state !== null && !["FORGOTTEN", "FINISHED", "FAILED", "KILLED"].includes(state);
  if (submitted === null || (ended === null && !isLive)) return null;
  return Math.max((ended ? msOf(ended) : nowMs) - msOf(submitted), 0);
}
