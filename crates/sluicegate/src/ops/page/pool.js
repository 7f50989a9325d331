// One pool's card.

/** @import { Pool, Sample } from "./api.js" */
import { CHARTS } from "./charts.js";
import { Clip } from "./clip.js";
import { fill, find, html } from "./dom.js";
import { limits, time } from "./format.js";
import { Plot } from "./plot.js";
import { TABLES, Table } from "./tables.js";
import { TuningForm } from "./tuning.js";

const HISTORY_MS = 300_000;

export const STATE_NAMES = {
  stuck: "Stuck",
  failing: "Failing",
  overloaded: "Overloaded",
  strained: "Under pressure",
  closed: "Closed",
  healthy: "Healthy",
  idle: "Idle",
  unknown: "Unknown",
};

export class PoolCard {
  /** @type {Sample[]} */
  #samples = [];
  /** @type {number | null} The moment that the reader has picked on a plot. */
  #pickedAt = null;
  #plots;
  #tables = TABLES.map((layout) => new Table(layout));
  #tuning;

  /**
   * @param {Pool} pool
   * @param {string} id
   */
  constructor({ name, settings }, id) {
    const template = find(document, "#pool", HTMLTemplateElement);
    this.name = name;
    this.element = find(document.importNode(template.content, true), ".pool", HTMLElement);
    this.element.id = id;
    /** The pool's entry in the list at the top of the page. */
    this.link = Object.assign(html("a", ""), { href: `#${id}` });
    this.#part("h2").append(name);
    this.#tuning = new TuningForm(name, this.element);
    new Clip(this.#part(".status"), this.#part(".words")).update("Show more");
    this.#plots = CHARTS.map((chart) => {
      const title = (settings.isLimiter && chart.limiterTitle) || chart.title;
      return new Plot({ ...chart, title }, (at) => {
        this.#pickedAt = at;
        this.draw();
      });
    });
    this.#part(".charts").append(...this.#plots.map((plot) => plot.element));
    this.#part(".tables").append(...this.#tables.map((table) => table.element));
  }

  /** The time of the latest sample, or 0. */
  get latest() {
    return this.#samples.at(-1)?.at ?? 0;
  }

  /**
   * @param {Pool} pool
   * @param {number} askedAt When the report was asked for, by `performance.now`.
   */
  show(pool, askedAt) {
    const { settings } = pool;
    const admission = settings.admission === "auto" ? "" : ` (${settings.admission})`;
    const timeout = settings.timeout === null ? "" : `, ${time(settings.timeout)} time\u2011out`;
    this.showState(pool.state);
    this.element.style.setProperty("--threads", String(settings.maxThreads));
    fill(this.#part(".settings"), [`${limits(settings)}${admission}${timeout}`]);
    fill(this.#part(".summary"), [pool.summary]);
    fill(
      this.#part(".advice"),
      pool.advice.map((advice) => html("li", "", advice)),
    );
    for (const table of this.#tables) table.show(pool);
    for (const plot of this.#plots) plot.showNote(pool);
    this.#tuning.show(pool, askedAt);

    this.#samples.push(...pool.samples.filter((sample) => sample.at > this.latest));
    const oldest = this.latest - HISTORY_MS;
    this.#samples = this.#samples.filter((sample) => sample.at >= oldest);
    this.draw();
  }

  /** @param {keyof typeof STATE_NAMES} state */
  showState(state) {
    this.element.dataset.state = this.link.dataset.state = state;
    fill(this.#part(".state"), [STATE_NAMES[state]]);
    fill(this.link, [this.name, html("b", "", STATE_NAMES[state])]);
  }

  forgetHistory() {
    this.#samples = [];
  }

  draw() {
    const range = find(document, "#range :checked", HTMLInputElement);
    const shown = this.#samples.filter((sample) => sample.at >= this.latest - Number(range.value));
    const at = this.#pickedAt;
    const picked =
      at === null ? undefined : (shown.find((sample) => sample.at > at - 500) ?? shown.at(-1));
    for (const plot of this.#plots) plot.draw(shown, picked);
  }

  /** @param {string} selector */
  #part(selector) {
    return find(this.element, selector, HTMLElement);
  }
}
