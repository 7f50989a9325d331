// A loan in a list, and what can be done with it.

import { Notice, change, reason } from "./changes.js";
import { get } from "./api.js";
import { button, byId, confirmed, count, day, focusMainField, row, tag } from "./dom.js";
import { List, pages } from "./list.js";

/** @import {Book, Loan, Options} from "./api.js" */

const DAY_MS = 86_400_000;

/**
 * The due date or, once that has passed, by how many calendar days.
 * @param {string} dueAt
 */
function dueness(dueAt) {
  const [now, due] = [new Date(Date.now()), new Date(dueAt)];
  if (now <= due) return `due ${day(dueAt)}`;
  const days = Math.round((now.setHours(0, 0, 0, 0) - due.setHours(0, 0, 0, 0)) / DAY_MS);
  return tag(days > 0 ? `${count(days, "day")} overdue` : "overdue since today", "bad");
}

/**
 * @param {Loan} loan
 * @param {"book" | "member"} [first] which of the two heads the row
 */
export function loanRow(loan, first = "book") {
  const { id, bookTitle, memberName, dueAt, renewals } = loan;
  const [book, member] = [`“${bookTitle}”`, memberName ?? ""];
  const subject = `${bookTitle}, ${member}`;
  const due = dueness(dueAt);

  const renew = () => {
    // A second Enter must not use up another renewal.
    focusMainField();
    const [what, done] = [`renew ${book} for ${member}`, `Renewed ${book} for ${member}`];
    return change({ method: "POST", path: `loans/${id}/renew`, what, done, due: true });
  };
  const lose = async () => {
    const effect = "The loan is closed, and the library has one copy fewer.";
    if (await confirmed(`Has ${member} lost ${book}? ${effect}`, "Mark as lost")) {
      const [what, done] = [`mark ${book} as lost`, `Marked ${book} as lost by ${member}`];
      await change({ method: "POST", path: `loans/${id}/lost`, what, done });
    }
  };
  const [name, other] = first === "book" ? [bookTitle, member] : [member, bookTitle];
  return row(
    name,
    [other, due, renewals > 0 && `renewed ${count(renewals, "time")}`],
    button("Return", () => takeBack(loan), subject),
    button("Renew", renew, subject),
    button("Lost…", lose, subject),
  );
}

/** When each book was last taken back here. */
export const takenBackAt = new Map();

/** @param {Loan} loan */
export function takeBack({ id, bookId, bookTitle, memberName }) {
  takenBackAt.set(bookId, Date.now());
  const subject = `“${bookTitle}” from ${memberName}`;
  const [what, done] = [`take back ${subject}`, `Took back ${subject}`];
  return change({ method: "POST", path: `loans/${id}/return`, what, done });
}

/**
 * Whether a text is what a barcode scanner types, or an ISBN as it is printed.
 * @param {string} text
 */
export function isBarcode(text) {
  return /^(\d{13}|\d{9}[\dx])$/i.test(text.replace(/[\s\p{Pd}\p{Cf}]/gu, ""));
}

/**
 * Looks up a barcode and passes its book on. Each scan has its own notice, so none goes unanswered.
 * @param {string} barcode
 * @param {(book: Book, options: Options) => Promise<string | void>} use gives a refusal, if any
 */
export async function scan(barcode, use) {
  const notice = new Notice(`Looking up ${barcode}`);
  const options = { signal: notice.signal, onWait: notice.onWait };
  try {
    /** @type {{items: Book[]}} */
    const { items } = await get("books", { q: barcode, size: 1 }, options);
    // The two lengths of an ISBN share these nine digits. A title could hold the number too.
    const digits = barcode.replace(/[^\dx]/gi, "").slice(-10, -1);
    const book = items.find(({ isbn }) => isbn?.slice(3, 12) === digits);
    const unknown = `No book has the ISBN ${barcode}. Type its title instead, or add it under Books.`;
    const refusal = book ? await use(book, options) : unknown;
    if (refusal) notice.failed(refusal);
    else notice.remove();
  } catch (error) {
    notice.failed(`Could not look up ${barcode}. ${reason(error)}`);
  }
}

const overdue = new List("overdue-list", () => ({
  load: pages("loans", { status: "overdue" }),
  row: (/** @type {Loan} */ loan) => loanRow(loan, "member"),
  noun: "overdue book",
  none: "Nothing is overdue.",
}));

byId("print").onclick = async () => {
  if (await overdue.extend(Infinity)) print();
};

export function showOverdue() {
  overdue.extend(100);
}
