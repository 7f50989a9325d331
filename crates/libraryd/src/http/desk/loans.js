// A loan in a list, and what can be done with it.

import {
  ask,
  button,
  byId,
  confirmed,
  count,
  day,
  dueDay,
  endOfDay,
  focusMainField,
  fullName,
  row,
  tag,
} from "./dom.js";
import { List } from "./list.js";
import { closedLoans, pages } from "./lookups.js";
import { change } from "./notices.js";
import { borrower, lose, renew, reopen, reschedule, takeBack } from "./plans.js";
import { answer, enqueue, entries } from "./queue.js";

/** @import {Loan} from "./api.js" */

const DAY_MS = 86_400_000;
/** How many closed loans are listed at first. */
const CLOSED_ROWS = 5;

/**
 * By how many calendar days a loan is overdue, if it is.
 * @param {string} dueAt
 */
function lateness(dueAt) {
  const [now, due] = [new Date(Date.now()), new Date(dueAt)];
  if (now <= due) return null;
  const days = Math.round((now.setHours(0, 0, 0, 0) - due.setHours(0, 0, 0, 0)) / DAY_MS);
  return tag(days > 0 ? `${count(days, "day")} overdue` : "overdue since today", "bad");
}

/**
 * @param {Loan} loan
 * @param {"book" | "member"} first which of the two heads the row
 */
export function loanRow(loan, first) {
  const { id, bookTitle, dueAt, returnedAt, renewals } = loan;
  const member = fullName(borrower(loan));
  const [name, other] = first === "book" ? [bookTitle, member] : [member, bookTitle];
  /** @type {(text: string, action: (loan: Loan) => unknown) => HTMLElement} */
  const act = (text, action) => button(text, () => action(loan), `${bookTitle}, ${member}`, id);
  if (returnedAt) {
    const end = loan.lost ? tag(`lost ${day(returnedAt)}`, "bad") : `returned ${day(returnedAt)}`;
    const undo = loan.memberName === null ? [] : [act("Undo", () => change(reopen(loan)))];
    return row(name, [other, end], ...undo);
  }
  return row(
    name,
    [
      other,
      `due ${dueDay(dueAt)}`,
      lateness(dueAt),
      renewals > 0 && `renewed ${count(renewals, "time")}`,
    ],
    act("Return", returnLoan),
    act("Renew", renewLoan),
    act("Date…", askForDate),
    act("Lost…", askIfLost),
  );
}

/**
 * If a question offers this very loan, the button is her answer to it.
 * @param {Loan} loan
 */
function returnLoan(loan) {
  const plan = takeBack(loan);
  const path = plan.steps[0]?.path;
  const asking = entries.find(({ question }) =>
    question?.choices.some((choice) => choice.plan.steps?.[0]?.path === path),
  );
  if (asking) answer(asking, plan);
  else enqueue(plan);
  focusMainField();
}

/** @param {Loan} loan */
function renewLoan(loan) {
  // A second Enter must not use up another renewal.
  focusMainField();
  return change(renew(loan));
}

/** @param {Loan} loan */
function askForDate(loan) {
  byId("due-title").textContent = `“${loan.bookTitle}”, ${fullName(borrower(loan))}`;
  return ask("due-dialog", {}, ({ date = "" }, say) =>
    change(reschedule(loan, endOfDay(date) ?? ""), say),
  );
}

/** @param {Loan} loan */
async function askIfLost(loan) {
  const effect = "The loan is closed, and the library has one copy fewer.";
  const question = `Has ${fullName(borrower(loan))} lost “${loan.bookTitle}”? ${effect}`;
  if (await confirmed(question, "Mark as lost")) await change(lose(loan));
}

/**
 * Makes the lists of a member's or a book's open and closed loans. Gives what shows them.
 * @param {string} id with which the ids of the two elements start
 * @param {"book" | "member"} first
 */
export function loanLists(id, first) {
  /** @type {Record<string, number> | undefined} */
  let filter;
  const row = (/** @type {Loan} */ loan) => loanRow(loan, first);
  const lists = [
    new List(`${id}-open`, () =>
      filter
        ? {
            load: pages("loans", { ...filter, status: "open" }),
            row,
            noun: "book",
            none: "Nothing.",
          }
        : null,
    ),
    new List(`${id}-closed`, () =>
      filter
        ? {
            load: closedLoans(filter),
            row,
            noun: "loan",
            none: "None yet.",
            firstRows: CLOSED_ROWS,
          }
        : null,
    ),
  ];
  return (/** @type {typeof filter} */ whose) => {
    filter = whose;
    for (const list of lists) {
      list.clear();
      list.show();
    }
  };
}
