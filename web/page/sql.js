// A box for read-only SQL, which sees every table as it was at the moment.

import { changedHref, go } from "./address.js";
import { panel, prose, table, unknown } from "./components.js";
import { h, patch, targetOf } from "./dom.js";
import { counted } from "./format.js";
import { Feed } from "./server.js";

const EXAMPLES = {
  "Who holds memory":
    "select user, queue, count(*) as apps, sum(allocated_mb) as allocated_mb\nfrom apps where state = 'RUNNING'\ngroup by user, queue order by allocated_mb desc",
  "How containers ended":
    "select state, cause, exit_status, count(*) as containers\nfrom containers where ended is not null\ngroup by 1, 2, 3 order by containers desc",
  "Fullest nodes":
    "select id, state, used_mb, memory_mb, reserved_mb\nfrom nodes order by 1.0 * used_mb / memory_mb desc limit 20",
  "Latest events": "select seq, time, type, subject, data\nfrom events order by seq desc limit 50",
};

/** What was last typed, and over which query. It outlives the view, so that a look at another loses nothing. */
let draft = { over: "", text: "" };

/** @returns {View} */
export function sqlView() {
  const box = h("textarea", {
    rows: 5,
    spellcheck: "false",
    "aria-label": "SQL",
    placeholder: "select * from apps where state = 'ACCEPTED'",
  });
  const run = h("button.primary", { type: "button", title: "Ctrl+Enter" }, "Run");
  const [examples, result, schema] = [h("span.row.wrap"), h("div", { id: "result" }), h("div.stack")];
  const edited = h("p.tag.warn", { hidden: true }, "Not run yet: what is below is of the query before.");
  const title = ["SQL as of the moment", h("span.quiet", "read-only; times are UTC")];
  const root = h("div.columns.sql", panel(title, box, h("div.row", run, examples), edited, result), schema);
  const rows = new Feed("sql", result, (answer) => patch(result, resultOf(answer)));
  const tables = new Feed("schema", schema, (answer) =>
    patch(
      schema,
      panel("Tables", answer.tables.map(tableNote)),
      panel("Audits", h("ul", answer.audits.map(auditLink))),
    ),
  );
  let shownQuery;

  const submit = () => {
    rows.cancel();
    patch(result);
    draft = { over: "", text: "" };
    go(changedHref({ q: box.value.trim() }));
  };
  const noteEdits = () => (edited.hidden = !shownQuery || box.value.trim() === shownQuery.trim());
  box.addEventListener("input", () => {
    draft = { over: shownQuery, text: box.value };
    noteEdits();
  });
  root.addEventListener("click", (click) => {
    if (!targetOf(click).closest("a.query")) return;
    draft = { over: "", text: "" };
    shownQuery = undefined;
  });
  run.addEventListener("click", submit);
  box.addEventListener("keydown", (key) => key.key === "Enter" && (key.ctrlKey || key.metaKey) && submit());

  /** @type {View["update"]} */
  async function update({ at, q = "" }, moment) {
    if (q !== shownQuery) {
      rows.cancel();
      patch(result);
      shownQuery = q;
      box.value = (draft.over === q && draft.text) || q;
    }
    noteEdits();
    patch(
      examples,
      Object.entries(EXAMPLES).map(([name, sql]) => h("a.query", { href: changedHref({ q: sql }) }, name)),
    );
    await Promise.all([tables.want({}, null), q && rows.want({ at, q }, moment.step)]);
  }

  return { root, feeds: [rows, tables], update };
}

/** @param {Answers["sql"]} result */
function resultOf({ columns, rows, more, numeric }) {
  const cell = (value) => (value === null ? unknown() : prose(value));
  const note = more
    ? `The first ${counted(rows.length, "row")}; there are more. clew sql gives them all.`
    : counted(rows.length, "row");
  return [
    h("p.quiet", { role: "status" }, note),
    table(
      columns.map((name, index) => [
        name,
        (/** @type {Words[]} */ row) => cell(row[index]),
        numeric[index] ? "number" : "value",
      ]),
      rows,
    ),
  ];
}

/** @param {Audit} audit */
function auditLink({ name, about, sql }) {
  return h("li", h("a.query", { href: changedHref({ q: sql }), title: about }, name));
}

function tableNote({ name, about, columns }) {
  return h("details", h("summary.id", name), h("p", about), h("p.id.quiet", columns.join(", ")));
}
