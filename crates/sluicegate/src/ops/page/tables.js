// A pool's tables.

/** @import { Label, Pool, Running, Usage } from "./api.js" */
import { Clip } from "./clip.js";
import { fill, html } from "./dom.js";
import { count, time, whole } from "./format.js";

/**
 * @typedef {object} Layout
 * @property {string} name The table's class.
 * @property {(pool: Pool) => string} title
 * @property {[heading: string, meaning?: string][]} columns
 * @property {(pool: Pool) => HTMLElement[]} rows
 * @property {string} ifEmpty
 * @property {(pool: Pool) => boolean} [isShown]
 */

/** A row with less than this share of the worst row's recent refusals is not to blame for them. */
const RED_SHARE = 0.1;

/** @type {Layout["columns"]} */
const USAGE_COLUMNS = [
  ["Time", "Its share of the run time in the last few seconds"],
  ["Running"],
  ["Queued"],
  ["Refused", "Since start. While it grows the row is amber, or red if among the fastest"],
];

/** @type {Layout[]} */
export const TABLES = [
  {
    name: "priorities",
    title: () => "Priorities",
    columns: [["Priority"], ...USAGE_COLUMNS],
    rows: ({ priorities }) => priorities.map(usageRow),
    ifEmpty: "",
    isShown: ({ priorities }) => priorities.length > 0,
  },
  {
    name: "keys",
    title: () => "Busiest and most refused keys",
    columns: [["Key"], ...USAGE_COLUMNS],
    rows: ({ keys }) => keys.map(usageRow),
    ifEmpty: "No key has been busy lately.",
    isShown: ({ priorities }) => priorities.length > 0,
  },
  {
    name: "running",
    title: ({ running }) => `Running now: ${whole(running.length)}`,
    columns: [["Label"], ["Runs on"], ["Age"]],
    rows: ({ running }) => running.map(runningRow),
    ifEmpty: "Nothing is running.",
  },
  {
    name: "labels",
    title: () => "Since start",
    columns: [
      ["Label"],
      ["Done"],
      ["Failed", "Ran, but failed, panicked or timed out"],
      ["Refused"],
      ["Dropped", "Accepted, but expired, evicted or discarded"],
      ["Abandoned", "The caller left before the answer"],
      ["Run p99"],
    ],
    // The total comes first, so that it stays in sight.
    rows: ({ labels, total }) => [
      ...(labels.length > 1 ? [labelRow({ ...total, label: "Total" }, "total")] : []),
      ...labels.map((label) => labelRow(label, "")),
    ],
    ifEmpty: "No task has ended yet.",
  },
];

export class Table {
  #layout;
  #title = html("h3", "");
  #body = html("tbody", "");
  #clip;

  /** @param {Layout} layout */
  constructor(layout) {
    this.#layout = layout;
    this.element = html("div", layout.name, this.#title);
    const headings = layout.columns.map(([heading, title = ""]) =>
      Object.assign(html("th", "", heading), { title }),
    );
    const head = html("thead", "", html("tr", "", ...headings));
    this.#clip = new Clip(this.element, html("table", "", head, this.#body));
  }

  /** @param {Pool} pool */
  show(pool) {
    const { title, columns, ifEmpty, isShown } = this.#layout;
    const rows = this.#layout.rows(pool);
    const note = Object.assign(html("td", "none", ifEmpty), { colSpan: columns.length });
    this.element.hidden = isShown?.(pool) === false;
    fill(this.#title, [title(pool)]);
    fill(this.#body, rows.length > 0 ? rows : [html("tr", "", note)]);
    this.#clip.update(`Show all ${whole(rows.filter((row) => !row.matches(".total")).length)}`);
  }
}

/**
 * @param {Usage} usage
 * @param {number} _index
 * @param {Usage[]} all
 */
function usageRow({ name, share, running, queued, refused, recentlyRefused }, _index, all) {
  const most = Math.max(...all.map((usage) => usage.recentlyRefused));
  const tone = recentlyRefused >= most * RED_SHARE ? "alarm" : "warning";
  const bar = Object.assign(html("progress", ""), { value: share ?? 0, ariaHidden: "true" });
  const percent = html("span", "", share === null ? "–" : `${Math.round(share * 100)}%`);
  const cells = [html("td", "", bar, percent), ...[running, queued, refused].map(countCell)];
  return html("tr", recentlyRefused > 0 ? tone : "", cell(name ?? "(hidden)"), ...cells);
}

/** @param {Running} task */
function runningRow({ label, thread, age, stuck, overdue }) {
  const problem = stuck ? "stuck, " : overdue ? "timed out, " : "";
  const cells = [thread, problem + time(age)].map(cell);
  return html("tr", problem && "alarm", labelCell(label), ...cells);
}

/**
 * @param {Label} label
 * @param {string} className
 */
function labelRow({ label, completed, failed, refused, dropped, abandoned, runP99 }, className) {
  const counts = [completed, failed, refused, dropped, abandoned].map(countCell);
  const p99 = cell(runP99 === null ? "–" : time(runP99));
  return html("tr", className, labelCell(label), ...counts, p99);
}

/** @param {string} text */
function cell(text) {
  return html("td", "", text);
}

/** @param {number} value */
function countCell(value) {
  return Object.assign(html("td", value ? "" : "none", count(value)), { title: whole(value) });
}

/** @param {string | null} label */
function labelCell(label) {
  return label === null ? html("td", "none", "no label") : cell(label);
}
