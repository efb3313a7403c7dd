// Asks the server. A slider makes questions faster than they are answered, so only the latest one waits its turn.

import { h, patch } from "./dom.js";

// What is on show fades if its successor takes longer than this.
const LATE_MS = 700;
/** A growing store gets a costly answer anew only so often that this takes a small share of the server's time. */
export const REST_FACTOR = 10;

/** What the server last said of the store. */
export const store = /** @type {StoreInfo} */ ({});

/**
 * @template {keyof Answers} View
 * @param {View} view
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answers[View]>}
 */
export async function ask(view, question = {}, signal = undefined) {
  let reply;
  try {
    reply = await fetch(urlOf(view, question), { signal });
  } catch {
    throw Object.assign(new Error("The server does not answer. Is clew serve still running?"), { passing: true });
  }
  const body = await reply.json().catch(() => ({ error: `The server's reply (${reply.status}) cannot be read.` }));
  if (body.error) throw Object.assign(new Error(body.error), { passing: reply.status >= 500 });
  return body;
}

/**
 * Keeps one request in flight. `draw` and `fail` get each answer, and the last one again when nothing has changed.
 * @template {keyof Answers} View
 */
export class Feed {
  #view;
  #draw;
  #fail;
  #host;
  #wanted;
  #answered;
  #repeat;
  #running;
  #rests = false;
  #restsUntil = 0;
  #timer;
  #abort = new AbortController();

  /**
   * @param {View} view
   * @param {HTMLElement} host
   * @param {(answer: Answers[View], question: Record<string, string>) => void} draw
   * @param {(error: Error) => void} fail
   */
  constructor(view, host, draw, fail = (error) => patch(host, h("p.error", { role: "alert" }, error.message))) {
    this.#view = view;
    this.#host = host;
    this.#draw = draw;
    this.#fail = fail;
  }

  /** For a costly view: while only the store changes, it is asked again less often. */
  resting() {
    this.#rests = true;
    return this;
  }

  /**
   * Settles once the page shows the answer to this question, or to a later one.
   * @param {string | number | null} version A new one asks again.
   */
  want(question, version = store.digest) {
    clearTimeout(this.#timer);
    const restMs = this.#restsUntil - performance.now();
    if (
      this.#rests &&
      this.#answered &&
      queryOf(question) === queryOf(this.#wanted.question) &&
      (this.#running || restMs > 0)
    ) {
      this.#timer = setTimeout(() => this.want(question, version), Math.max(restMs, LATE_MS));
      return this.#running ?? Promise.resolve(this.#repeat());
    }
    this.#wanted = { question, key: `${version} ${queryOf(question)}` };
    if (this.#running) return this.#running;
    if (this.#wanted.key === this.#answered) return Promise.resolve(this.#repeat());
    this.#running = this.#catchUp();
    return this.#running;
  }

  /** Drops the request in flight, and the one that waits. */
  cancel() {
    clearTimeout(this.#timer);
    this.#abort.abort();
    this.#abort = new AbortController();
    this.#running = this.#answered = undefined;
    this.#host.classList.remove("stale");
    this.#host.removeAttribute("aria-busy");
  }

  async #catchUp() {
    const { signal } = this.#abort;
    this.#host.setAttribute("aria-busy", "true");
    for (let asked; asked?.key !== this.#wanted.key; ) {
      asked = this.#wanted;
      const began = performance.now();
      const late = setTimeout(() => signal.aborted || this.#host.classList.add("stale"), LATE_MS);
      const { answer, error } = await ask(this.#view, asked.question, signal).then(
        (answer) => ({ answer, error: null }),
        (error) => ({ answer: null, error }),
      );
      clearTimeout(late);
      this.#restsUntil = began + REST_FACTOR * (performance.now() - began);
      if (signal.aborted) return;
      this.#host.classList.remove("stale");
      this.#answered = error?.passing ? undefined : asked.key;
      this.#repeat = () => this.#show(answer, error, asked.question);
      this.#repeat();
    }
    this.#host.removeAttribute("aria-busy");
    this.#running = undefined;
  }

  #show(answer, error, question) {
    try {
      if (error) this.#fail(error);
      else this.#draw(answer, question);
    } catch (fault) {
      this.#fail(new Error(`The page could not draw this: ${fault.message}`));
      reportError(fault);
    }
  }
}

export const urlOf = (view, question) => `api/${view}?${queryOf(question)}`;

function queryOf(question) {
  return new URLSearchParams(Object.entries(question).filter(([, value]) => value != null && value !== "")).toString();
}
