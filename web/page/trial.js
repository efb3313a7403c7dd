// "Try it": the server searches for a change of settings by simulation, and this shows how it goes and what it found.

import { address, change, changedHref, go } from "./address.js";
import { idLink, known, notesOf, prose, table } from "./components.js";
import { h, patch, targetOf } from "./dom.js";
import { count, duration } from "./format.js";
import { ask } from "./server.js";

const USUAL_WAIT_S = 30;
const POLL_MS = 500;

const LIMITS = ["am-limit", "user-am-limit", "parallel-limit", "queue-max", "user-limit", "cluster-full"];

/** Whether a setting, or more nodes, can mend a wait with this cause. */
export const canBeTried = (cause) => LIMITS.includes(cause);

/** `trying` is what an address needs to start a search. */
export const trying = { try: USUAL_WAIT_S };
export const tryLink = (href = changedHref(trying)) =>
  h(
    "a.button",
    { href, title: "Search by simulation for the smallest change that helps. Nothing is changed." },
    "Try it",
  );

export function trialPanel() {
  const wait = h("input", { type: "number", min: 0, "aria-label": "Longest wait in seconds" });
  const close = h("button", { type: "button" }, "Close");
  const body = h("div", { "aria-live": "polite" });
  const aim = h("label.quiet", "so that no wait for an AM is longer than ", wait, " s");
  const root = h(
    "section.panel",
    { id: "trial", hidden: true },
    h("h2", "A remedy, tried", aim, h("span.tools", close)),
    body,
  );
  let [running, asked] = [new AbortController(), ""];
  /** @type {string | null} */
  let refusedFor = null;

  wait.addEventListener("change", () => wait.value && change({ try: wait.value }));
  close.addEventListener("click", () => go(changedHref({ try: null })));
  body.addEventListener("click", async (click) => {
    const button = targetOf(click).closest("button");
    const text = body.querySelector("pre");
    if (!button || !text) return;
    getSelection()?.selectAllChildren(text);
    await navigator.clipboard?.writeText(text.textContent).then(() => (button.textContent = "Copied"));
  });

  async function follow(question, signal) {
    try {
      for (;;) {
        const { share, text, result } = await ask("trial", question, signal);
        patch(body, result ? resultOf(result) : h("p.row", h("progress", { value: share }), text));
        if (result) return;
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      }
    } catch (error) {
      if (signal.aborted) return;
      refusedFor = `${question.start} ${question.end}`;
      patch(body, h("p.error", { role: "alert" }, error.message));
    }
  }

  /** Zooming in on a result does not start another search, but a refusal may be of the span. */
  function update(start, end) {
    const { id, try: seconds = "" } = address();
    if (seconds === asked && (refusedFor ?? `${start} ${end}`) === `${start} ${end}`) return;
    running.abort();
    [running, asked, refusedFor] = [new AbortController(), seconds, null];
    root.hidden = !seconds;
    if (!seconds) return;
    wait.value = seconds;
    patch(body, h("progress"));
    root.scrollIntoView({ block: "nearest" });
    follow({ id, wait: seconds, start, end }, running.signal);
  }

  return { root, update, cancel: () => running.abort() };
}

/** @param {Tuning} result */
function resultOf({ met, summary, changes, diff, whatif, total, queues, notes }) {
  const lines = changes.flatMap(({ name, baseline, whatif }) => [
    baseline !== null && `-${name}=${baseline}`,
    whatif !== null && `+${name}=${whatif}`,
  ]);
  const text = diff || lines.filter(Boolean).join("\n");
  return [
    h("p.summary", h(`span.tag.${met ? "good" : "warn"}`, met ? "aim met" : "aim not met"), prose(summary)),
    text && h("div.row.copyable", h("pre", text.split(/^/m).map(diffLine)), h("button", { type: "button" }, "Copy")),
    text && diff === null && h("p.quiet", "For a diff of your own file, start clew serve with --conf FILE."),
    whatif && table(COLUMNS, [...queues, { ...total, id: undefined }]),
    notesOf(notes),
  ];
}

const diffLine = (line) => (/^([+-])(?!\1)/.test(line) ? h(line[0] === "+" ? "ins" : "del", line) : line);

/** Each side is run several times, so a figure is a range. */
function waits(range) {
  return known(range, (seconds) => [...new Set(seconds.map((one) => duration(1000 * one, false)))].join(" to "));
}

/** @type {Column<TunedQueue>[]} */
const COLUMNS = [
  ["Queue", (row) => (row.id === undefined ? h("b", "All") : idLink(row.id))],
  ["Applications", (row) => count(row.apps), "number"],
  ["Longest wait: real", (row) => known(row.actual.max_wait_s, (one) => duration(1000 * one, false)), "number"],
  ["Simulated before", (row) => waits(row.ranges.baseline.max_wait_s), "number"],
  ["After", (row) => h("b", waits(row.ranges.whatif.max_wait_s)), "number"],
  ["Better off", (row) => count(row.better), "number"],
  ["Worse off", (row) => h(row.worse ? "span.tag.warn" : "span", count(row.worse)), "number"],
];
