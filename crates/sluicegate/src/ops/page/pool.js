// One pool's card.

/** @import { Label, Pool, Running, Sample } from "./api.js" */
import { CHARTS } from "./charts.js";
import { fill, find, html } from "./dom.js";
import { limits, time, whole } from "./format.js";
import { Plot } from "./plot.js";
import { TuningForm } from "./tuning.js";

const HISTORY_MS = 300_000;
/** More running tasks than this scroll. */
const MOST_ROWS = 8;

/** @type {Record<Pool["state"], string>} */
export const STATE_NAMES = {
  closed: "Closed",
  stuck: "Stuck",
  overloaded: "Overloaded",
  strained: "Under pressure",
  healthy: "Healthy",
  idle: "Idle",
};

export class PoolCard {
  /** @type {Sample[]} */
  #samples = [];
  /** @type {number | null} */
  #pointedAt = null;
  #plots;
  #tuning;

  /**
   * @param {string} name
   * @param {string} id
   */
  constructor(name, id) {
    const template = find(document, "#pool", HTMLTemplateElement);
    this.element = find(document.importNode(template.content, true), ".pool", HTMLElement);
    this.element.id = id;
    this.#part("h2").append(name);
    this.#tuning = new TuningForm(name, this.element);
    this.#plots = CHARTS.map(
      (chart) =>
        new Plot(chart, (at) => {
          this.#pointedAt = at;
          this.draw();
        }),
    );
    this.#part(".charts").append(...this.#plots.map((plot) => plot.element));
  }

  /** The time of the latest sample, or 0. */
  get latest() {
    return this.#samples.at(-1)?.at ?? 0;
  }

  /** @param {Pool} pool */
  show(pool) {
    const { settings } = pool;
    const timeout = settings.timeout === null ? "" : `, ${time(settings.timeout)} time\u2011out`;
    this.element.dataset.state = pool.state;
    this.element.style.setProperty("--rows", String(Math.min(settings.maxThreads, MOST_ROWS)));
    fill(this.#part(".state"), [STATE_NAMES[pool.state]]);
    fill(this.#part(".settings"), [`${limits(settings)} (${settings.admission})${timeout}`]);
    fill(this.#part(".summary"), [pool.summary]);
    fill(
      this.#part(".advice"),
      pool.advice.map((advice) => html("li", "", advice)),
    );
    this.#fillTable(".running", pool.running.map(runningRow), "Nothing is running.");
    this.#fillTable(".labels", pool.labels.map(labelRow), "No task has ended yet.");
    this.#tuning.show(pool);

    this.#samples.push(...pool.samples.filter((sample) => sample.at > this.latest));
    const oldest = this.latest - HISTORY_MS;
    this.#samples = this.#samples.filter((sample) => sample.at >= oldest);
    this.draw();
  }

  /** Marks the state as no longer known, until the next `show`. */
  doubt() {
    fill(this.#part(".state"), ["Unknown"]);
  }

  draw() {
    const range = find(document, "#range :checked", HTMLInputElement);
    const shown = this.#samples.filter((sample) => sample.at >= this.latest - Number(range.value));
    const at = this.#pointedAt;
    const picked = at === null ? undefined : shown.find((sample) => sample.at > at - 500);
    for (const plot of this.#plots) plot.draw(shown, picked);
  }

  /** @param {string} selector */
  #part(selector) {
    return find(this.element, selector, HTMLElement);
  }

  /**
   * @param {string} table
   * @param {HTMLElement[]} rows
   * @param {string} ifEmpty
   */
  #fillTable(table, rows, ifEmpty) {
    const note = html("td", "none", ifEmpty);
    note.colSpan = this.element.querySelectorAll(`${table} th`).length;
    fill(this.#part(`${table} tbody`), rows.length > 0 ? rows : [html("tr", "", note)]);
  }
}

/** @param {Running} task */
function runningRow({ label, thread, age, stuck }) {
  const ageCell = html("td", "figure", stuck ? `stuck for ${time(age)}` : time(age));
  return html("tr", stuck ? "stuck" : "", nameCell(label), nameCell(thread), ageCell);
}

/** @param {Label} label */
function labelRow({ label, completed, failed, refused, runP99 }) {
  const figures = [
    ...[completed, failed, refused].map(whole),
    runP99 === null ? "–" : time(runP99),
  ];
  return html("tr", "", nameCell(label), ...figures.map((figure) => html("td", "figure", figure)));
}

/** @param {string | null} name */
function nameCell(name) {
  if (name === null) return html("td", "none", "no label");
  const cell = html("td", "", name);
  cell.title = name;
  return cell;
}
