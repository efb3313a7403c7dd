// The buttons and the clock above the timeline, and the line under it that shows the moment's last event.

import { address, change, changedHref, go } from "./address.js";
import { idLink, origin, suggesting } from "./components.js";
import * as cursor from "./cursor.js";
import { byId, h, patch } from "./dom.js";
import { clockToTheSecond, count, duration, stamp, whenOf } from "./format.js";
import { store } from "./server.js";
import { drawCursor } from "./timeline.js";

let typing = false;
let submitted = false;
/** @type {{ at?: string, ms: number } | null} */
let last = null;

const paused = (move) => () => {
  cursor.stop();
  move();
};

export const actions = {
  "to-start": paused(() => change({ at: "start" })),
  back: paused(() => cursor.stepBy(-1)),
  play: togglePlay,
  forward: paused(() => cursor.stepBy(1)),
  "to-end": paused(() => change({ at: null })),
  copy: copyLink,
  "zoom-out": () => cursor.zoomBy(2),
  "zoom-in": () => cursor.zoomBy(0.5),
  "zoom-all": () => change({ zoom: null }),
};

export function startControls() {
  for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
  const box = byId("when");
  box.addEventListener("focus", () => {
    cursor.stop();
    box.select();
  });
  box.addEventListener("input", () => (typing = true));
  box.addEventListener("blur", () => {
    if (last && (typing || !box.hasAttribute("aria-invalid"))) showTime(last.ms);
    typing = false;
  });
  box.addEventListener("keydown", (key) => {
    if (key.key !== "Enter" || !typing) return;
    [typing, submitted] = [false, true];
    go(changedHref({ at: box.value.trim() }));
  });
}

/** @param {Moment} moment */
export function showMoment(moment, at) {
  if (moment.ms === null) return;
  const box = byId("when");
  // While the field is in use, a store that grows must not move its text under the caret.
  const isInUse = typing || (document.activeElement === box && !submitted && at === last?.at);
  if (!isInUse) showTime(moment.ms);
  submitted = false;
  box.removeAttribute("aria-invalid");
  const following =
    at === undefined && h("span.tag", { title: "The page follows the store as it grows" }, "end of log");
  patch(byId("position"), `${store.zone} · event ${count(moment.step)} of ${count(store.events)} `, following);
  patch(
    byId("event"),
    moment.note && h("span.tag.warn", { role: "status", title: moment.note }, moment.note),
    describe(moment.event),
  );
  if (at === address().at) settle(moment, at);
  last = { at, ms: moment.ms };
}

function showTime(ms) {
  const box = byId("when");
  box.value = stamp(ms);
  box.size = box.value.length;
  if (document.activeElement === box) box.select();
}

export function showMomentError(error, at) {
  cursor.stop();
  patch(byId("event"), h("span.error", { role: "alert" }, suggesting(error.message)));
  if (error.passing || typing) return;
  byId("when").value = at ?? "";
  byId("when").setAttribute("aria-invalid", "true");
}

function settle(moment, at) {
  cursor.settleCursor(moment.ms);
  drawCursor();
  // The end of a growing log carries the view along only if it was in view.
  if (last && last.ms !== moment.ms && (last.at !== at || cursor.isInView(last.ms))) cursor.bringIntoView(moment.ms);
  // A time of day would turn ambiguous as the log grows, and a link should go on working.
  if (at === "end" || (at === "now" && moment.step === store.events)) change({ at: null });
  else if (at && !moment.note && !/^@|Z$|^start$/.test(at)) change({ at: whenOf(moment.ms) });
}

/** @param {LogEvent | null} event */
function describe(event) {
  if (!event) return h("span.quiet", "This is before the log's first event.");
  const subject = event.subject && (event.is_thing ? idLink(event.subject) : h("span", event.subject));
  return [
    h("span.quiet", `@${event.seq}`),
    h("b", event.type),
    subject,
    h("span.line", { title: event.text }, event.summary),
    origin(event),
  ];
}

/** The end of a growing log moves, so the link names its time, while the page goes on following. */
async function copyLink() {
  const link = changedHref({ at: cursor.lastingWhen() });
  // Browsers offer the clipboard only on loopback and over HTTPS.
  const copied = await navigator.clipboard?.writeText(new URL(link, location.href).href).then(
    () => true,
    () => false,
  );
  if (!copied) go(link);
  byId("copy").textContent = copied ? "Copied" : "Stopped here: the link is in the address bar";
  setTimeout(() => (byId("copy").textContent = "Copy link"), 2000);
}

function togglePlay() {
  if (cursor.isPlaying()) return cursor.stop();
  byId("play").textContent = "Pause";
  cursor.play(
    () => Number(byId("speed").value),
    () => (byId("play").textContent = "Play"),
  );
}

/** From a failed poll on, everything is unknown, so this leads to just before it. */
function lastKnown(failedMs) {
  const link = { href: changedHref({ at: whenOf(failedMs - 1) }), title: "Go to what was last known" };
  return h("a.time", link, clockToTheSecond(failedMs));
}

/** How fresh a recording is. */
export function showRecording() {
  const { lag_s: lagS, problem, failed_ms: failedMs } = store.recording ?? {};
  const age = lagS != null && `last answer ${duration(1000 * lagS, false)} ago`;
  const since = failedMs != null && ["no answer from the RM since ", lastKnown(failedMs), ": "];
  const tag = problem
    ? h("span.tag.warn", { title: problem }, since ? [since, problem] : ["not recording: ", age])
    : h("span.tag.good", "recording", age && ` · ${age}`);
  patch(byId("recording"), store.recording && tag);
}
