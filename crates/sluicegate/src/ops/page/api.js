// The service's JSON API. report.rs, history.rs and usage.rs have the same types.

/**
 * @typedef {object} Sample About one second of a pool.
 * @property {number} at
 * @property {number} accepted
 * @property {number} refused
 * @property {number} dropped
 * @property {number} failed
 * @property {number} abandoned
 * @property {number} queued
 * @property {number | null} limit
 * @property {number} busy
 * @property {number} threadLimit
 * @property {number | null} waitP50
 * @property {number | null} waitP99
 * @property {number | null} runP50
 * @property {number | null} runP99
 */

/**
 * @typedef {object} Settings
 * @property {boolean} isLimiter If so, each number of threads is its limit.
 * @property {number} threads
 * @property {number} maxThreads
 * @property {boolean} autoThreads
 * @property {number | null} queueCapacity
 * @property {string} admission
 * @property {number | null} timeout
 */

/**
 * @typedef {object} Pool
 * @property {string} name
 * @property {"closed" | "stuck" | "failing" | "overloaded" | "strained" | "healthy" | "idle"} state
 * @property {string} summary
 * @property {string[]} advice
 * @property {boolean} tunable
 * @property {Settings} settings
 * @property {number} threadLimit
 * @property {string | null} threadLimitReason
 * @property {Usage[]} priorities
 * @property {Usage[]} keys
 * @property {Label[]} labels
 * @property {Label} total
 * @property {Running[]} running
 * @property {Sample[]} samples
 */

/** @typedef {{label: string | null, completed: number, failed: number, refused: number, dropped: number, abandoned: number, runP99: number | null}} Label */
/** @typedef {{label: string | null, thread: string, age: number, stuck: boolean, overdue: boolean}} Running */
/** @typedef {{name: string | null, running: number, queued: number, share: number | null, refused: number, recentlyRefused: number}} Usage */
/** @typedef {{started: number, pools: Pool[]}} Report */

const POOLS = new URL("../api/pools", import.meta.url).href;
const TOKEN_KEY = `sluicegate token for ${POOLS}`;
/** A service that takes longer counts as out of contact. */
const TIMEOUT_MS = 3000;

/** The service answered, with an error. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {string} [field] The one input at fault.
   */
  constructor(status, message, field) {
    super(message);
    this.field = field;
    this.status = status;
  }
}

/** @returns {Promise<{links: {text: string, url: string}[], tokenHint: string | null}>} */
export async function fetchApp() {
  return (await call("GET", new URL("app.json", import.meta.url).href)).json();
}

/**
 * @param {number} after The time of the last sample that is already here.
 * @returns {Promise<Report>}
 */
export async function fetchReport(after) {
  return (await call("GET", `${POOLS}?after=${after}`)).json();
}

/**
 * @param {string} pool
 * @param {Record<string, number>} change
 * @returns {Promise<Settings>}
 */
export async function resize(pool, change) {
  return (await call("PATCH", `${POOLS}/${encodeURIComponent(pool)}`, change)).json();
}

/** @param {string} token */
export function useToken(token) {
  // Encoding leaves a valid token as it is, and makes any other text a legal header.
  sessionStorage.setItem(TOKEN_KEY, token.trim().replace(/[^ -~]+/g, encodeURIComponent));
}

/** @returns {boolean} Whether there was one. */
export function forgetToken() {
  const had = sessionStorage.getItem(TOKEN_KEY) !== null;
  sessionStorage.removeItem(TOKEN_KEY);
  return had;
}

/**
 * @param {string} method
 * @param {string} url
 * @param {object} [body]
 */
async function call(method, url, body) {
  const headers = new Headers(body && { "content-type": "application/json" });
  const token = sessionStorage.getItem(TOKEN_KEY);
  if (token !== null) headers.set("authorization", `Bearer ${token}`);
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(url, { method, headers, signal, body: JSON.stringify(body) });
  if (response.ok) return response;

  /** @type {{detail?: string, field?: string} | null} */
  const problem = await response.json().catch(() => null);
  const message = problem?.detail ?? `the service answered ${response.status}`;
  throw new Refusal(response.status, message, problem?.field);
}
