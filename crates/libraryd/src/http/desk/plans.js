// The changes that can be made to a loan, with the words for each.

/**
 * @import {Loan, Person} from "./api.js"
 * @import {Entry, Plan} from "./queue.js"
 */

/**
 * @param {Loan} loan
 * @returns {Person}
 */
export function borrower({ memberId, memberName, memberGroup }) {
  return { id: memberId, name: memberName ?? "an erased member", group: memberGroup };
}

/**
 * @param {Loan} loan
 * @param {string} job
 * @param {string[]} actions the ends of the routes to call, in order
 * @param {(book: string, member: string) => [what: string, done: string]} words
 * @returns {Plan & {steps: NonNullable<Plan["steps"]>}}
 */
function plan(loan, job, actions, words) {
  const [member, book] = [borrower(loan), { id: loan.bookId, title: loan.bookTitle }];
  const [what, done] = words(`“${book.title}”`, member.name);
  const steps = actions.map((action) => ({ method: "POST", path: `loans/${loan.id}/${action}` }));
  return { job, what, done, member, book, steps };
}

/** @param {Loan} loan */
export function takeBack(loan) {
  return plan(loan, "return", ["return"], (book, member) => [
    `take back ${book} from ${member}`,
    `Took back ${book} from ${member}`,
  ]);
}

/** @param {Loan} loan */
export function lose(loan) {
  return plan(loan, "lose", ["lost"], (book, member) => [
    `mark ${book} as lost by ${member}`,
    `Marked ${book} as lost by ${member}`,
  ]);
}

/** @param {Loan} loan */
export function reopen(loan) {
  return plan(loan, "reopen", ["reopen"], (book, member) => [
    `put ${book} back on loan to ${member}`,
    `${book} is on loan to ${member} again`,
  ]);
}

/**
 * For a lost copy that has turned up.
 * @param {Loan} loan
 */
export function restore(loan) {
  return plan(loan, "restore", ["reopen", "return"], (book, member) => [
    `restore the copy of ${book} that ${member} lost`,
    `Restored the copy of ${book} that ${member} lost`,
  ]);
}

/**
 * @param {Loan} loan
 * @returns {Plan}
 */
export function renew(loan) {
  const renewed = plan(loan, "renew", ["renew"], (book, member) => [
    `renew ${book} for ${member}`,
    `Renewed ${book} for ${member}`,
  ]);
  const body = { evenIfOverdue: true };
  return { ...renewed, steps: renewed.steps.map((step) => ({ ...step, body })) };
}

/**
 * @param {Loan} loan
 * @param {string} dueAt
 * @returns {Plan}
 */
export function reschedule(loan, dueAt) {
  const changed = plan(loan, "renew", [], (book, member) => [
    `change the date of ${book} for ${member}`,
    `Changed the date of ${book} for ${member}`,
  ]);
  return { ...changed, steps: [{ method: "PATCH", path: `loans/${loan.id}`, body: { dueAt } }] };
}

/**
 * What undoes an entry, if anything does.
 * @param {Entry} entry
 */
export function undo({ job, state, loan, isUndone }) {
  if (state !== "done" || !loan || isUndone || job === "renew") return null;
  if (job === "restore")
    return { ...lose(loan), steps: [...reopen(loan).steps, ...lose(loan).steps] };
  return loan.returnedAt ? reopen(loan) : takeBack(loan);
}
