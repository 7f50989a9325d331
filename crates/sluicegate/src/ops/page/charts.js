// Which plots a pool has.

import { short, time } from "./format.js";

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {Exclude<keyof import("./api.js").Sample, "at">} key
 * @property {"blue" | "red" | "amber" | "pink" | "violet" | "teal" | "grey"} tone
 * @property {"filled" | "dashed" | "plain"} look
 * @property {boolean} [hideZeros] Drawn only around where it is above zero.
 */

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {string} [limiterTitle] In place of that, for a limiter.
 * @property {"linear" | "logarithmic"} scale
 * @property {(value: number) => string} format
 * @property {Series[]} series
 * @property {(pool: import("./api.js").Pool) => string} [note] Shown below the legend.
 */

/** @type {Chart[]} */
export const CHARTS = [
  {
    title: "Tasks a second",
    scale: "linear",
    format: short,
    series: [
      { name: "accepted", key: "accepted", tone: "blue", look: "filled" },
      { name: "refused", key: "refused", tone: "red", look: "filled", hideZeros: true },
      { name: "dropped", key: "dropped", tone: "amber", look: "filled", hideZeros: true },
      { name: "failed", key: "failed", tone: "pink", look: "filled", hideZeros: true },
      { name: "abandoned", key: "abandoned", tone: "grey", look: "plain", hideZeros: true },
    ],
  },
  {
    title: "Queue",
    scale: "linear",
    format: short,
    series: [
      { name: "peak", key: "queued", tone: "violet", look: "filled" },
      { name: "limit", key: "limit", tone: "grey", look: "dashed" },
    ],
    note: ({ priorities }) =>
      priorities.length > 0 ? "With keys or priorities, the queue can pass this limit." : "",
  },
  {
    title: "Threads",
    limiterTitle: "Permits",
    scale: "linear",
    format: short,
    series: [
      { name: "busy", key: "busy", tone: "teal", look: "filled" },
      { name: "limit", key: "threadLimit", tone: "grey", look: "dashed" },
    ],
    note: ({ threadLimit, threadLimitReason: reason }) =>
      reason === null ? "" : `Automatic limit, now ${threadLimit}: ${reason}.`,
  },
  {
    title: "Wait and run time",
    scale: "logarithmic",
    format: time,
    series: [
      { name: "wait p50", key: "waitP50", tone: "violet", look: "plain" },
      { name: "wait p99", key: "waitP99", tone: "violet", look: "dashed" },
      { name: "run p50", key: "runP50", tone: "teal", look: "plain" },
      { name: "run p99", key: "runP99", tone: "teal", look: "dashed" },
    ],
  },
];
