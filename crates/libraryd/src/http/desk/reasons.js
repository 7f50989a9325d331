// Saying truthfully what became of a request, and what to do about it.

import { Failure } from "./api.js";
import { dueDay } from "./dom.js";

/** @import {Entry} from "./queue.js" */

/** @type {Record<string, string>} */
const REASONS = {
  E_NO_COPY_AVAILABLE:
    "No copy is on the shelf. If you are holding one, return it first, or raise the number of copies under Books.",
  E_LOAN_LIMIT_REACHED:
    "They have as many books as they may. Take one back, or raise their limit under Members.",
  E_ALREADY_BORROWED:
    "They already have this book. For a class set, give them a limit of their own under Members.",
  E_MEMBER_INACTIVE: "They may not borrow or renew. To allow it, edit them under Members.",
  E_ALREADY_RETURNED: "That loan has already been closed, as returned or lost.",
  E_LOAN_OPEN: "It is on loan to them already.",
  E_RENEWAL_LIMIT_REACHED: "It has been renewed as often as allowed. Give it a new date instead.",
  E_DUPLICATE_ISBN: "Another book has this ISBN. Search for it, and raise its number of copies.",
  E_COPIES_ON_LOAN: "More copies than that are on loan. Return some, or mark them lost.",
  E_BOOK_HAS_LOANS: "It has been lent, and that history stays. Set its copies to 0 instead.",
  E_MEMBER_HAS_LOANS: "They still have books. Return those, or mark them lost, first.",
  E_BOOK_NOT_FOUND: "The book has been deleted meanwhile.",
  E_MEMBER_NOT_FOUND: "The member has been erased meanwhile.",
  NO_MEMBER: "No member was chosen. Choose the member by name, and scan it again.",
  NO_SUCH_MEMBER: "No member has that name. Check the spelling, or add them under Members.",
  NO_SUCH_ISBN: "No book has that ISBN. Type its title instead, or add it under Books.",
  NO_SUCH_LABEL: "No book has that number. Type its title instead.",
  NO_SUCH_TITLE: "No book matches. Try fewer words.",
  NO_SUCH_LOAN: "Nothing like that is on loan.",
  NOT_A_BOOK_CODE:
    "That is no ISBN or label. Scan the barcode that starts with 978 or 979, or type the title.",
  NOT_ON_LOAN: "It is not on loan, so it can go back on the shelf.",
  WRONG_VIEW: "Go to Lend or Return, and scan it again.",
  SKIPPED: "You skipped the question about it.",
  TOO_MANY: "Too many books or members match. Type more of the title or name.",
  STOPPED: "It was stopped before the server took it.",
};

/** @type {Record<string, string>} */
const FIELDS = { isbn: "ISBN", q: "The search", maxLoans: "The limit" };

/**
 * Why a request failed, and what to do about it.
 * @param {unknown} error
 */
export function reason(error) {
  if (!(error instanceof Failure)) {
    reportError(error);
    return `The page has a fault: ${error}.`;
  }
  const { code, detail = "", field, requestId } = error.problem;
  if (field === "dueAt") return "Choose today or a later day as the due date.";
  if (field) {
    const name = FIELDS[field] ?? field.charAt(0).toUpperCase() + field.slice(1);
    return `${name}${detail.slice(field.length)}.`;
  }
  const reference = requestId ? `, with the reference ${requestId}` : "";
  return REASONS[code] ?? `Tell whoever runs the server${reference}: ${detail}.`;
}

/** @param {Entry} entry */
export function doneText({ done, loan }) {
  return done && `${done}${loan && !loan.returnedAt ? `, due ${dueDay(loan.dueAt)}` : ""}.`;
}

/**
 * @param {Entry} entry
 * @param {unknown} error
 */
export function failureText({ what, steps = [], made }, error) {
  const isUnsure = error instanceof Failure && error.unsure;
  const text = isUnsure
    ? `No answer came when trying to ${what}. It may or may not have been done, so look before you try again.`
    : `Could not ${what}. ${reason(error)}`;
  const missing = steps.slice(made).flatMap(({ name }) => name ?? []);
  if (missing.length === 0) return made ? `${text} The lost copy is counted again.` : text;
  if (isUnsure) missing[0] += " (perhaps)";
  return `${text} Done: ${made} of ${steps.length}. Missing: ${missing.join("; ")}.`;
}
