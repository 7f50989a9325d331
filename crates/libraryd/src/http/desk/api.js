// How a client of libraryd should behave: it waits out `Retry-After`, repeats a change only under
// the same idempotency key, and tells "not done" from "not known".

/**
 * @typedef {{id: number, title: string, author: string | null, isbn: string | null,
 *   year: number | null, copies: number, available: number}} Book
 * @typedef {{id: number, name: string, email: string | null, active: boolean,
 *   group: string | null, maxLoans: number | null}} Member
 * @typedef {Pick<Member, "id" | "name" | "group"> & Partial<Member>} Person
 * @typedef {{id: number, bookId: number, bookTitle: string, memberId: number,
 *   memberName: string | null, memberGroup: string | null, borrowedAt: string,
 *   dueAt: string, returnedAt: string | null, renewals: number, lost: boolean}} Loan
 * @typedef {{method: string, path: string, body?: object, key?: string}} Request
 */
/**
 * @typedef {object} Options
 * @property {AbortSignal} [signal] stops the attempts
 * @property {number} [until] the time after which no attempt starts
 * @property {(why: string) => void} [onWait] is called before each wait
 * @property {boolean} [unsure] an earlier attempt may have been carried out
 * @property {string} [token] one to try out, in place of the session's
 */
/**
 * @template T
 * @typedef {{items: T[], total: number, totalCapped: boolean, suggestion?: string}} Page
 */

const TOKEN_KEY = "libraryd-token";
/** Far longer than the server takes to answer or refuse, by default. */
const ANSWER_MS = 15_000;
/** The pause after an attempt that got no answer doubles from the first to the longest. */
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [250, 4_000];

/** A request that did not succeed. With `unsure`, its change may have been made all the same. */
export class Failure extends Error {
  /** @param {{code: string, detail?: string, field?: string, requestId?: string}} problem */
  constructor(problem, unsure = false) {
    super(problem.detail);
    this.problem = problem;
    this.unsure = unsure;
  }
}

export const session = {
  /** @returns {string | null} */
  get token() {
    return sessionStorage.getItem(TOKEN_KEY);
  },
  /** @param {string} token one that the server has accepted */
  set token(token) {
    sessionStorage.setItem(TOKEN_KEY, token);
    dispatchEvent(new Event("token-accepted"));
  },
};

/** `crypto.randomUUID` is missing on a page that is served without TLS. */
export function newKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/**
 * @param {string} path
 * @param {Record<string, string | number>} [query]
 * @param {Options} [options]
 */
export function get(path, query = {}, options = {}) {
  const pairs = Object.entries(query).map(([name, value]) => [name, String(value)]);
  return send({ method: "GET", path: `${path}?${new URLSearchParams(pairs)}` }, options);
}

/**
 * Sends a request until it is granted or refused for good, or `signal` stops it.
 * @param {Request} request
 * @param {Options} options
 * @returns {Promise<any>}
 */
export async function send(request, { signal, onWait, unsure = false, token, until = Infinity }) {
  for (let attempt = 0; !signal?.aborted && Date.now() < until; attempt++) {
    const used = token ?? session.token;
    const answer = await once(request, used, signal);
    const code = answer?.body?.code;
    if (answer?.ok) {
      // Only a guarded route proves that the server has the old token again.
      if (!request.path.startsWith("books")) dispatchEvent(new Event("token-accepted"));
      return answer.body;
    }

    if (answer?.status === 401 && !token) {
      if (session.token !== used) continue;
      onWait?.("waiting for you to sign in");
      dispatchEvent(new Event("token-refused"));
      await new Promise((resolve) => {
        addEventListener("token-accepted", resolve, { once: true });
        signal?.addEventListener("abort", resolve);
      });
      continue;
    }
    if (answer && answer.status < 500 && ![408, 429].includes(answer.status)) {
      // Had an earlier attempt been carried out, its key would have brought its answer again.
      const detail = `the server answered ${answer.status}`;
      throw new Failure(code ? answer.body : { code: "", detail }, unsure && !code);
    }
    if (code === "E_INTERNAL") throw new Failure(answer?.body, unsure);

    // Only libraryd's own refusals promise that nothing changed. A proxy's do not.
    unsure ||= !code || code === "E_OUTCOME_UNKNOWN";
    if (signal?.aborted) break;
    if (code === "E_SERVICE_OVERLOADED") onWait?.("the server is busy; trying again");
    else onWait?.(`${code ? "the database" : "the server"} is not answering; trying again`);
    // The random part keeps clients that were refused together from coming back together.
    const ms =
      1000 * (answer?.retryAfter || 0) || Math.min(FIRST_PAUSE_MS * 2 ** attempt, LONGEST_PAUSE_MS);
    await pause(ms * (1 + Math.random() / 4), signal);
  }
  throw new Failure({ code: "STOPPED" }, unsure);
}

/**
 * One attempt. It gives `null` if no whole answer came.
 * @param {Request} request
 * @param {string | null} token
 * @param {AbortSignal} [signal]
 */
async function once({ method, path, body, key }, token, signal) {
  const headers = new Headers({ "Content-Type": "application/json" });
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (key) headers.set("Idempotency-Key", key);
  const limit = new AbortController();
  pause(ANSWER_MS, signal).then(() => limit.abort());
  try {
    const init = { method, headers, body: JSON.stringify(body), signal: limit.signal };
    const response = await fetch(`api/${path}`, { ...init, cache: "no-store" });
    const { ok, status } = response;
    const isJson = response.headers.get("Content-Type")?.includes("json");
    // A network's sign-in page says 200 as well.
    if (ok && !isJson && status !== 204) return null;
    const retryAfter = Number(response.headers.get("Retry-After"));
    return { ok, status, retryAfter, body: isJson ? await response.json() : null };
  } catch {
    return null;
  }
}

/**
 * @param {number} ms
 * @param {AbortSignal} [signal] ends the pause early
 */
export function pause(ms, signal) {
  return new Promise((resolve) => {
    setTimeout(resolve, ms);
    signal?.addEventListener("abort", resolve);
  });
}
