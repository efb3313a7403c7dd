// An application's life as one bar of phases, beside its usual run.

import { changedHref, idHref } from "./address.js";
import { panel, prose, table } from "./components.js";
import { h } from "./dom.js";
import { clock, duration, msOf, whenOf } from "./format.js";
import { canBeTried, tryLink } from "./trial.js";

const PHASES = { waiting: "waiting for an AM", starved: "starved", running: "running", lost: "work that was lost" };

/** @param {Answers["life"]} answer */
export function lifeOf({ phases, life }, nowMs) {
  if (!life) return null;
  const { usual } = life;
  const endMs = msOf(phases[phases.length - 1].end);
  const startMs = Math.min(msOf(phases[0].start), endMs - 1000 * life.seconds);
  const widthOf = (ms) => `${(100 * ms) / Math.max(endMs - startMs, 1000 * (usual?.usual_seconds ?? 0), 1)}%`;
  const part = (phase, fromMs, ms, attributes, text) =>
    h(
      `a.segment.phase-${phase}`,
      { ...attributes, style: { left: widthOf(fromMs), width: widthOf(ms) } },
      h("span", text),
    );

  const own = phases.map(({ phase, cause, start, seconds }) => {
    const title = `${nameOf(phase, cause)} for ${duration(1000 * seconds)}, from ${clock(msOf(start))}`;
    const href = changedHref({ at: whenOf(msOf(start) + 500 * seconds) });
    return part(phase, msOf(start) - startMs, 1000 * seconds, { href, title }, shortName(phase, cause));
  });
  const usualPart = (phase, fromS, seconds) =>
    part(
      phase,
      1000 * fromS,
      1000 * seconds,
      { title: `Usually ${PHASES[phase]} for ${duration(1000 * seconds)}` },
      phase,
    );
  const lane = (name, ...parts) => h("div.lane", h("span.quiet", name), h("div.track", parts));

  const isMendable = life.spent.some(({ phase, cause }) => phase === "waiting" && canBeTried(cause));
  return panel(
    ["Its life", isMendable && h("span.tools", h("span.quiet", "Would other settings have helped?"), tryLink())],
    h("p.summary", prose(life.summary), " ", usual && prose(usual.summary)),
    h(
      "div.life",
      lane(
        "This run",
        h("span.segment.hatched", {
          title: "The log does not show this time",
          style: { width: widthOf(endMs - startMs) },
        }),
        own,
        nowMs >= startMs && nowMs <= endMs && h("i.now", { style: { left: widthOf(nowMs - startMs) } }),
      ),
      usual &&
        lane(
          h("a", { href: idHref(usual.runs[0]), title: "Open the latest earlier run" }, "Usual run"),
          usualPart("waiting", 0, usual.usual_waiting_seconds),
          usualPart("running", usual.usual_waiting_seconds, usual.usual_seconds - usual.usual_waiting_seconds),
        ),
    ),
    table(
      COLUMNS,
      life.spent.filter(({ seconds }) => seconds >= 1),
    ),
  );
}

const hasCause = (phase, cause) => cause !== "none" && !(phase === "running" && cause === "unknown");
const nameOf = (phase, cause) => (hasCause(phase, cause) ? `${PHASES[phase]} (${cause})` : PHASES[phase]);
const shortName = (phase, cause) => (hasCause(phase, cause) ? cause : phase);

/** @type {Column<TimeSpent>[]} */
const COLUMNS = [
  ["Phase", ({ phase }) => [h(`i.swatch.phase-${phase}`), PHASES[phase]]],
  ["Time", ({ seconds }) => duration(1000 * seconds, false), "number"],
  [
    "Cause",
    ({ phase, cause, at }) =>
      hasCause(phase, cause) && h("a.cause", { href: at && changedHref({ at: whenOf(msOf(at)) }) }, cause),
  ],
  ["", ({ detail }) => detail && prose(detail), "rest"],
];
