// The timeline as a control: dragging, zooming and panning, the cursor, and the marks of the findings.

import { address, changedHref } from "./address.js";
import { describeAt, drawUsage, legendOf, MARGIN } from "./chart.js";
import { cursorMs, isInView, seek, showSpan, stop, visibleSpan, zoomBy } from "./cursor.js";
import { byId, h, patch } from "./dom.js";
import { report, whenOfFinding } from "./findings.js";
import { clock, msOf, stamp } from "./format.js";
import { clamp } from "./numbers.js";
import { Feed, store } from "./server.js";

const MARK_PX = 22;

const slider = byId("slider");
const feed = new Feed("timeline", byId("legend"), (answer) => {
  usage = answer;
  drawChart();
  drawMarks();
});
/** @type {Usage | null} */
let usage = null;
let drawn = {};
let focus = null;
let sinceMs = null;

/** While the page of this queue is open, the timeline shows what is below it. */
export function focusOn(id) {
  if (focus === id) return;
  focus = id;
  drawTimeline();
}

/** While a difference is on show, its span is shaded. */
export function markSince(ms) {
  sinceMs = ms;
  drawCursor();
}

export function startTimeline() {
  new ResizeObserver(() => store.span && drawTimeline()).observe(slider);
  slider.addEventListener(
    "pointerdown",
    (press) => press.button === 0 && (press.shiftKey ? choose(press) : scrub(press)),
  );
  slider.addEventListener("pointermove", hover);
  slider.addEventListener("pointerleave", () => (byId("hover").hidden = true));
  slider.addEventListener("wheel", wheel, { passive: false });
  byId("pan").addEventListener("pointerdown", pan);
}

export function drawTimeline() {
  if (!store.span) return;
  const [start, end] = visibleSpan();
  const [first, last] = store.span;
  feed.want({ start, end, id: focus === address().id ? focus : null });
  drawChart();
  drawCursor();
  drawMarks();
  byId("pan").classList.toggle("whole", end - start >= last - first);
  Object.assign(byId("thumb").style, {
    left: `${(100 * (start - first)) / (last - first)}%`,
    width: `${(100 * (end - start)) / (last - first)}%`,
  });
}

export function drawCursor() {
  const [start, end] = visibleSpan();
  const ms = cursorMs();
  byId("cursor").hidden = !isInView(ms);
  byId("cursor").style.left = `${xOf(ms)}px`;
  const [from, to] = [sinceMs, ms].map((edge) => xOf(clamp(edge, start, end))).sort((one, other) => one - other);
  byId("since").hidden = sinceMs === null || address().view !== "diff";
  Object.assign(byId("since").style, { left: `${from}px`, width: `${to - from}px` });
  Object.assign(slider, {
    ariaValueMin: store.span[0],
    ariaValueMax: store.span[1],
    ariaValueNow: ms,
    ariaValueText: stamp(ms),
  });
}

function drawChart() {
  if (!usage) return;
  const key = `${visibleSpan()} ${slider.clientWidth} ${slider.clientHeight}`;
  if (drawn.usage !== usage || drawn.key !== key) drawUsage(byId("usage"), usage, visibleSpan());
  drawn = { usage, key };
  patch(byId("legend"), legendOf(usage));
}

/** Findings that would overlap share the mark of the worst. */
function drawMarks() {
  const [start, end] = visibleSpan();
  const findings = report()?.findings ?? [];
  const marks = [];
  findings.forEach((finding, index) => {
    // A wait may have begun before the log.
    const ms = Math.max(msOf(finding.time), store.span[0]);
    if (!isInView(ms)) return;
    const near = marks.find((mark) => Math.abs(mark.x - xOf(ms)) < MARK_PX);
    if (near) near.others += 1;
    else marks.push({ finding, rank: index + 1, x: xOf(ms), others: 0 });
  });
  const lasting = findings
    .filter(({ time, until }) => until && msOf(time) <= end && msOf(until) >= start)
    .map(({ time, until, summary }) => {
      const [from, to] = [time, until].map((edge) => xOf(clamp(msOf(edge ?? time), start, end)));
      return h("i.lasting", { title: summary, style: { left: `${from}px`, width: `${to - from}px` } });
    });
  patch(
    byId("marks"),
    lasting,
    usage?.unanswered.map(([from, to]) => {
      const [left, right] = [from, to ?? end].map((edge) => xOf(clamp(edge, start, end)));
      return h("i.unanswered", {
        title: "The RM did not answer",
        style: { left: `${left}px`, width: `${right - left}px` },
      });
    }),
    marks.map(({ finding, rank, x, others }) => {
      const more = others ? `\nand ${others} more nearby` : "";
      const title = `Finding ${rank}, ${finding.severity}, at ${clock(msOf(finding.time))}: ${finding.summary}${more}`;
      const link = {
        href: changedHref({ at: whenOfFinding(finding) }),
        title,
        "aria-label": title,
        style: { left: `${x}px` },
      };
      return h(`a.rank.${finding.severity}`, link, `${rank}${others ? "+" : ""}`);
    }),
  );
}

const plotWidth = () => slider.clientWidth - MARGIN.left - MARGIN.right;

function xOf(ms) {
  const [start, end] = visibleSpan();
  return MARGIN.left + ((ms - start) / (end - start)) * plotWidth();
}

function msAt(pointer) {
  const [start, end] = visibleSpan();
  const x = pointer.clientX - slider.getBoundingClientRect().left - MARGIN.left;
  return start + clamp(x / plotWidth(), 0, 1) * (end - start);
}

function drag(press, move, release = () => {}) {
  const [element, ended] = [press.currentTarget, new AbortController()];
  element.setPointerCapture(press.pointerId);
  element.addEventListener("pointermove", move, { signal: ended.signal });
  element.addEventListener(
    "lostpointercapture",
    () => {
      ended.abort();
      release();
    },
    { signal: ended.signal },
  );
  move(press);
}

function scrub(press) {
  stop();
  drag(press, (pointer) => seek(msAt(pointer)));
}

function choose(press) {
  const [band, anchor] = [byId("band"), msAt(press)];
  let span;
  band.hidden = false;
  const stretch = (pointer) => {
    span = [anchor, msAt(pointer)].sort((one, other) => one - other);
    Object.assign(band.style, { left: `${xOf(span[0])}px`, width: `${xOf(span[1]) - xOf(span[0])}px` });
  };
  drag(press, stretch, () => {
    band.hidden = true;
    if (xOf(span[1]) - xOf(span[0]) > 3) showSpan(...span);
  });
}

function pan(press) {
  const [start, end] = visibleSpan();
  const [first, last] = store.span;
  const track = byId("pan").getBoundingClientRect();
  const under = (pointer) => first + ((pointer.clientX - track.left) / track.width) * (last - first);
  const grip = press.target === byId("thumb") ? under(press) - start : (end - start) / 2;
  drag(press, (pointer) => showSpan(under(pointer) - grip, under(pointer) - grip + end - start));
}

function wheel(turn) {
  turn.preventDefault();
  const [start, end] = visibleSpan();
  if (Math.abs(turn.deltaX) <= Math.abs(turn.deltaY)) return zoomBy(2 ** clamp(turn.deltaY / 240, -1, 1), msAt(turn));
  const shift = (turn.deltaX / plotWidth()) * (end - start);
  showSpan(start + shift, end + shift);
}

function hover(pointer) {
  if (!usage) return;
  const [tip, ms] = [byId("hover"), msAt(pointer)];
  tip.hidden = false;
  patch(tip, describeAt(usage, ms));
  const x = xOf(ms);
  tip.style.left = `${x > slider.clientWidth / 2 ? x - tip.offsetWidth - 14 : x + 14}px`;
}
