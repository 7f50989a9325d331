// A list that is read from the server, and never passes off old rows as the answer to a new search.

import { get, pause } from "./api.js";
import { reason } from "./changes.js";
import { button, byId, count, focusMainField, make } from "./dom.js";

/** @import {Options, Page} from "./api.js" */

const TYPING_MS = 150;
const PAGE_SIZE = 100;
const FIRST_ROWS = 25;

/**
 * @template T
 * @typedef {object} Source
 * @property {(rows: number, options: Options) => Promise<Page<T>>} load reads the first `rows`
 * @property {(item: T) => HTMLElement} row
 * @property {string} noun for one row
 * @property {string} none is said in place of an empty list
 */

/**
 * Reads a list of the API from its start, since rows may have come or gone since the last page.
 * @param {string} path
 * @param {Record<string, string | number>} query
 * @returns {Source<any>["load"]}
 */
export function pages(path, query) {
  return async (rows, options) => {
    const size = Math.min(rows, PAGE_SIZE);
    const items = [];
    for (let page = 0; ; page++) {
      const last = await get(path, { ...query, page, size }, options);
      items.push(...last.items);
      if (items.length >= Math.min(rows, last.total) || last.items.length < size) {
        return { ...last, items };
      }
    }
  };
}

/** @template T */
export class List {
  #reading = new AbortController();
  /** @type {Promise<Page<T> | null> | undefined} */
  #choosing;
  #rows = FIRST_ROWS;
  #status = make("p", { className: "status", role: "status" });
  #items = make("ul");
  #more = button("Show more", () => this.extend(4 * this.#rows));

  /**
   * @param {string} id of the element to fill
   * @param {() => Source<T> | null} source what to show just now, if anything
   * @param {HTMLInputElement} [input] a field whose text it follows
   */
  constructor(id, source, input) {
    this.source = source;
    this.input = input;
    this.#more.hidden = true;
    byId(id).append(this.#status, this.#items, this.#more);
    input?.addEventListener("input", () => this.show(TYPING_MS));
    addEventListener("library-changed", async () => {
      // Not at the cost of an Enter that is still waiting for its rows.
      await this.#choosing;
      if (!byId(id).closest("[hidden]")) this.#read(TYPING_MS);
    });
  }

  /** Reads the list anew. It gives `null` if that failed, or another reading took over. */
  show(delay = 0) {
    this.#rows = FIRST_ROWS;
    return this.#read(delay);
  }

  /** Takes away rows that would mislead while the next are being read. */
  clear() {
    this.#fill("", []);
  }

  /** For Enter: gives the only match, or else moves to the first row's button. */
  async choose({ alwaysAsk = false } = {}) {
    const page = await (this.#choosing = this.show());
    if (page?.total === 1 && !alwaysAsk) return page.items[0];
    // What is typed or scanned next replaces a text that found nothing.
    if (page?.total === 0) this.input?.select();
    if (page) this.#items.querySelector("button")?.focus();
  }

  /** @param {number} rows */
  extend(rows) {
    this.#rows = rows;
    return this.#read(0);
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
      const page = await source.load(this.#rows, { signal, onWait });
      if (signal.aborted) return null;
      const { items, total, totalCapped } = page;
      const all = `${totalCapped ? "more than " : ""}${count(total, source.noun)}`;
      const some = `The first ${items.length.toLocaleString()} of ${all}`;
      const isAll = items.length >= total && !totalCapped;
      this.#fill(total ? (isAll ? all : some) : source.none, items.map(source.row));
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
    const buttons = () => [...this.#items.querySelectorAll("button")];
    const focused = buttons().find((button) => button === document.activeElement);
    this.#status.textContent = status;
    this.#items.replaceChildren(...rows);
    this.#items.ariaBusy = null;
    this.#more.hidden = true;
    if (focused) {
      const same = buttons().find((button) => button.ariaLabel === focused.ariaLabel);
      if (same) same.focus();
      else focusMainField();
    }
    return null;
  }
}
