// A list that is read from the server, and never passes off old rows as the answer to a new search.

import { pause } from "./api.js";
import { button, byId, count, keepingFocus, make } from "./dom.js";
import { reason } from "./reasons.js";

const TYPING_MS = 150;
const FIRST_ROWS = 25;

/**
 * @template T
 * @typedef {object} Source
 * @property {import("./lookups.js").Load<T>} load
 * @property {(item: T, previous?: T) => HTMLElement | HTMLElement[]} row
 * @property {string} noun for one row
 * @property {string} none is said in place of an empty list
 * @property {number} [firstRows]
 */

/** @template T */
export class List {
  #reading = new AbortController();
  /** How many times "Show more" has been pressed. */
  #extended = 0;
  #status = make("p", { className: "status", role: "status" });
  #items = make("ul");
  #more = button("Show more", () => {
    this.#extended++;
    return this.#read(0);
  });

  /**
   * @param {string} id of the element to fill
   * @param {() => Source<T> | null} source what to show just now, if anything
   * @param {HTMLInputElement} [input] a field whose text it follows
   */
  constructor(id, source, input) {
    this.source = source;
    this.#more.hidden = true;
    byId(id).append(this.#status, this.#items, this.#more);
    input?.addEventListener("input", () => this.show(TYPING_MS));
    addEventListener(
      "library-changed",
      () => byId(id).closest("[hidden]") || this.#read(TYPING_MS),
    );
    // No name stays behind in a view that is hidden.
    addEventListener("view-changed", () => this.clear());
  }

  /** Reads the list anew. It gives `null` if that failed, or another reading took over. */
  show(delay = 0) {
    this.#extended = 0;
    return this.#read(delay);
  }

  /** Takes away rows that would mislead while the next are being read. */
  clear() {
    this.#reading.abort();
    this.#fill("", []);
  }

  /** @param {number} delay */
  async #read(delay) {
    this.#reading.abort();
    const { signal } = (this.#reading = new AbortController());
    const source = this.source();
    if (!source) return this.#fill("", []);
    this.#items.ariaBusy = "true";
    await pause(delay, signal);
    try {
      /** @param {string} why */
      const onWait = (why) => this.#fill(`Not loaded yet: ${why}.`, []);
      const rows = (source.firstRows ?? FIRST_ROWS) * 4 ** this.#extended;
      const page = await source.load(rows, { signal, onWait });
      if (signal.aborted) return null;
      const { items, total, totalCapped, suggestion } = page;
      const all = `${totalCapped ? "more than " : ""}${count(total, source.noun)}`;
      const some = `The first ${items.length.toLocaleString()} of ${all}`;
      const isAll = items.length >= total && !totalCapped;
      const instead = suggestion ? `Nothing matches that. For “${suggestion}”: ` : "";
      const status = total ? instead + (isAll ? all : some) : source.none;
      this.#fill(
        status,
        items.flatMap((item, at) => source.row(item, items[at - 1])),
      );
      this.#more.hidden = items.length >= total;
      return page;
    } catch (error) {
      return signal.aborted ? null : this.#fill(`Could not load this. ${reason(error)}`, []);
    }
  }

  /**
   * @param {string} status
   * @param {HTMLElement[]} rows
   */
  #fill(status, rows) {
    this.#status.textContent = status;
    keepingFocus(this.#items, () => this.#items.replaceChildren(...rows));
    this.#items.ariaBusy = null;
    this.#more.hidden = true;
    return null;
  }
}
