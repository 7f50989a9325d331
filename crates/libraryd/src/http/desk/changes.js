// Making changes, and saying truthfully what became of each.

import { Failure, newKey, send } from "./api.js";
import { button, byId, day, make } from "./dom.js";

/**
 * @typedef {object} Change
 * @property {string} method
 * @property {string} path
 * @property {object} [body]
 * @property {string} what completes "Could not …"
 * @property {string} done is said once the server has confirmed it
 * @property {boolean} [due] adds the loan's due date to that
 * @typedef {Change & {key: string, began: number}} Pending
 */

const PENDING_KEY = "libraryd-pending";
/** The server remembers a key for 24 hours. After that, a repeat could make the change twice. */
const KEY_MS = 23 * 3_600_000;
const KEPT_NOTICES = 3;

/** @type {Record<string, string>} */
const REASONS = {
  E_NO_COPY_AVAILABLE:
    "No copy is on the shelf. If you are holding one, return it first, or raise the number of copies under Books.",
  E_LOAN_LIMIT_REACHED: "They have as many books as one member may. Take one back first.",
  E_ALREADY_BORROWED: "They already have this book.",
  E_MEMBER_INACTIVE: "They may not borrow or renew. To allow it, edit them under Members.",
  E_ALREADY_RETURNED: "That loan has already been closed, as returned or lost.",
  E_RENEWAL_LIMIT_REACHED: "It has been renewed as often as allowed. Return it and lend it again.",
  E_LOAN_OVERDUE: "It is overdue. Return it and lend it again.",
  E_DUPLICATE_ISBN: "Another book has this ISBN. Search for it, and raise its number of copies.",
  E_COPIES_ON_LOAN: "More copies than that are on loan. Return some, or mark them lost.",
  E_BOOK_HAS_LOANS: "It has been lent, and that history stays. Set its copies to 0 instead.",
  E_MEMBER_HAS_LOANS: "They still have books. Return those, or mark them lost, first.",
  E_BOOK_NOT_FOUND: "The book has been deleted meanwhile.",
  E_MEMBER_NOT_FOUND: "The member has been erased meanwhile.",
  E_UNAUTHORIZED: "Sign in, and try again.",
  TOO_MANY: "Too many books or members match. Type more of the title or name.",
  STOPPED: "It was stopped before the server took it.",
};

/** @type {Record<string, string>} */
const FIELDS = { isbn: "ISBN", q: "The search" };

/**
 * Why a request failed, and what to do about it.
 * @param {unknown} error
 */
export function reason(error) {
  if (!(error instanceof Failure)) throw error;
  const { code, detail = "", field, requestId } = error.problem;
  if (field === "dueAt") return "Choose today or a later day as the due date.";
  if (field) {
    const name = FIELDS[field] ?? field.charAt(0).toUpperCase() + field.slice(1);
    return `${name}${detail.slice(field.length)}.`;
  }
  const reference = requestId ? `, with the reference ${requestId}` : "";
  return REASONS[code] ?? `Tell whoever runs the server${reference}: ${detail}.`;
}

/** One line in the list of what has happened. */
export class Notice {
  #text = make("span");
  #item = make("li");
  #stop = new AbortController();
  signal = this.#stop.signal;

  /**
   * @param {string} doing
   * @param {(text: string) => void} [echo] also gets each text
   */
  constructor(doing, echo) {
    this.echo = echo;
    /** @param {string} why */
    this.onWait = (why) => {
      const text = `${doing}: ${why}.`;
      // Said again, it would be read out again, and its button would lose the cursor.
      if (this.#text.textContent === text) return;
      this.#show("waiting", text);
      this.#item.append(button("Stop", () => this.#stop.abort()));
    };
    this.#show("waiting", `${doing}…`);
    byId("notices").prepend(this.#item);
  }

  /** @param {string} text */
  done(text) {
    this.#show("done", text);
    const older = [...byId("notices").querySelectorAll(".done")].slice(KEPT_NOTICES);
    older.filter((item) => item !== this.#item).forEach((item) => item.remove());
  }

  /**
   * It stays until it is dismissed, since a quick run of scans would push it out of sight.
   * @param {string} text
   * @param {"refused" | "unsure"} [kind]
   */
  failed(text, kind = "refused") {
    this.#show(kind, text);
    this.#item.append(button("OK", () => this.remove()));
    for (const other of byId("notices").querySelectorAll(".refused")) {
      if (other !== this.#item && other.textContent === this.#item.textContent) other.remove();
    }
  }

  remove() {
    this.#item.remove();
  }

  /**
   * @param {string} kind
   * @param {string} text
   */
  #show(kind, text) {
    this.#item.className = kind;
    this.#text.textContent = text;
    this.#item.replaceChildren(this.#text);
    this.echo?.(text);
  }
}

/**
 * Makes a change once, however often it must be sent. Says whether the server confirmed it.
 * @param {Change} change
 * @param {(text: string) => void} [echo]
 */
export function change(change, echo) {
  return carryOut({ ...change, key: newKey(), began: Date.now() }, false, echo);
}

/** Settles the changes that had no answer yet when the page was last left or reloaded. */
export function resume() {
  for (const left of pending()) carryOut(left, true);
}

/** @returns {Pending[]} */
export function pending() {
  return JSON.parse(sessionStorage.getItem(PENDING_KEY) ?? "[]");
}

/**
 * @param {Pending} change
 * @param {boolean} unsure
 * @param {(text: string) => void} [echo]
 */
async function carryOut(change, unsure, echo) {
  const others = () => pending().filter(({ key }) => key !== change.key);
  sessionStorage.setItem(PENDING_KEY, JSON.stringify([...others(), change]));
  const notice = new Notice(`Trying to ${change.what}`, echo);
  try {
    const { signal, onWait } = notice;
    const until = change.began + KEY_MS;
    const result = await send(change, { signal, onWait, unsure, until });
    notice.done(`${change.done}${change.due ? `, due ${day(result.dueAt)}` : ""}.`);
    return true;
  } catch (error) {
    if (error instanceof Failure && error.unsure) {
      const advice = "It may or may not have been done, so look before you try again.";
      notice.failed(`No answer came when trying to ${change.what}. ${advice}`, "unsure");
    } else {
      notice.failed(`Could not ${change.what}. ${reason(error)}`);
    }
    return false;
  } finally {
    sessionStorage.setItem(PENDING_KEY, JSON.stringify(others()));
    dispatchEvent(new Event("library-changed"));
  }
}

/**
 * The fields that an edit has changed. Sending only those keeps what others have edited meanwhile.
 * @param {Record<string, unknown>} before
 * @param {Record<string, unknown>} after
 */
export function changedFields(before, after) {
  return Object.fromEntries(Object.entries(after).filter(([name, now]) => now !== before[name]));
}
