// Figures for people.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const SMALL = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const CLOCK = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
/** As in style.css. */
const PHONE = matchMedia("(width < 680px)");

/** @param {number} value */
export function whole(value) {
  return WHOLE.format(value);
}

/** @param {number} value */
export function short(value) {
  return value < 10 ? SMALL.format(value) : SHORT.format(Math.round(value));
}

/**
 * In full if a table's column has room for it.
 *
 * @param {number} value
 */
export function count(value) {
  return value < (PHONE.matches ? 1e5 : 1e8) ? whole(value) : short(value);
}

/** @param {number} seconds */
export function time(seconds) {
  if (seconds < 0.001) return `${short(seconds * 1e6)} µs`;
  if (seconds < 1) return `${short(seconds * 1e3)} ms`;
  if (seconds <= 1000) return `${short(seconds)} s`;
  return seconds < 7200 ? `${short(seconds / 60)} min` : `${short(seconds / 3600)} h`;
}

/** @param {number} unixMs */
export function clock(unixMs) {
  return CLOCK.format(unixMs);
}

/** @param {import("./api.js").Settings} settings */
export function limits({ isLimiter, threads, maxThreads, autoThreads, queueCapacity }) {
  const from = autoThreads ? "up to " : threads < maxThreads ? `${whole(threads)} to ` : "";
  const range = from + whole(maxThreads);
  const queue = queueCapacity === null ? "unbounded queue" : `queue of ${whole(queueCapacity)}`;
  const unit = isLimiter ? "permit" : "thread";
  return `${range} ${unit}${maxThreads === 1 ? "" : "s"}, ${queue}`;
}
