// The keyboard. index.html lists these keys for the user.

import { address, changedHref, go, tabHref, viewHref } from "./address.js";
import { actions } from "./controls.js";
import { cursorMs, lastingWhen, nudge, stepBy, stop } from "./cursor.js";
import { byId, targetOf } from "./dom.js";
import { findingAfter } from "./findings.js";
import { store } from "./server.js";

const ON_THE_SLIDER = {
  PageUp: () => nudge(0.1),
  PageDown: () => nudge(-0.1),
  ArrowUp: () => nudge(0.01),
  ArrowDown: () => nudge(-0.01),
};
const IN_TIME = {
  ArrowLeft: (key) => (key.shiftKey ? nudge(-0.01) : actions.back()),
  ArrowRight: (key) => (key.shiftKey ? nudge(0.01) : actions.forward()),
  Home: actions["to-start"],
  End: actions["to-end"],
  " ": actions.play,
  "+": actions["zoom-in"],
  "=": actions["zoom-in"],
  "-": actions["zoom-out"],
  0: actions["zoom-all"],
  "[": () => stepBy(-1, address().id),
  "]": () => stepBy(1, address().id),
  p: () => toFinding(-1),
  n: () => toFinding(1),
  c: actions.copy,
  t: () => byId("when").focus(),
  m: () => go(viewHref({ view: "diff", since: lastingWhen() })),
};

export function startKeys(views) {
  const anywhere = {
    "/": () => byId("search").select(),
    "?": () => byId("keys").togglePopover(),
    ...Object.fromEntries(views.map((view, index) => [index + 1, () => go(tabHref(view))])),
  };
  addEventListener("keydown", (key) => {
    const target = targetOf(key);
    if (key.defaultPrevented || key.metaKey || ((key.ctrlKey || key.altKey) && !"[]".includes(key.key))) return;
    if (target.matches("input:not([type=checkbox]), textarea, select")) {
      if (key.key === "Escape") byId("slider").focus();
      return;
    }
    if (key.key === " " && target.matches("button, summary, input")) return;
    const keys = { ...anywhere, ...(store.span && IN_TIME), ...(target === byId("slider") && ON_THE_SLIDER) };
    if (!Object.hasOwn(keys, key.key)) return;
    key.preventDefault();
    keys[key.key](key);
  });
}

function toFinding(direction) {
  const when = findingAfter(cursorMs(), direction);
  stop();
  if (when) go(changedHref({ at: when }));
}
