// The overdue list, by group and member, on the screen and on paper.

import { byId, day, make } from "./dom.js";
import { List } from "./list.js";
import { loanRow } from "./loans.js";
import { allLoans } from "./lookups.js";

/** @import {Loan} from "./api.js" */

/** So that 9A comes before 10A, and 4a is 4A. */
const { compare } = new Intl.Collator(undefined, { numeric: true, sensitivity: "accent" });

/** @type {(a: Loan, b: Loan) => number} */
const byGroup = (a, b) =>
  Number(!a.memberGroup) - Number(!b.memberGroup) ||
  compare(a.memberGroup ?? "", b.memberGroup ?? "");

/** @type {(a: Loan, b: Loan) => number} */
const byMember = (a, b) =>
  compare(a.memberName ?? "", b.memberName ?? "") || a.memberId - b.memberId;

/**
 * @param {Loan} loan
 * @param {Loan} [previous]
 */
function rows(loan, previous) {
  if (previous && byGroup(previous, loan) === 0) return loanRow(loan, "member");
  const heading = make("h3", { dir: "auto" }, loan.memberGroup ?? "No group");
  return [make("li", { className: "group" }, heading), loanRow(loan, "member")];
}

const list = new List("overdue-list", () => ({
  // Always the whole list, so that the browser's own Print has it too.
  load: async (_, options) => {
    const items = await allLoans({ status: "overdue" }, options);
    items.sort((a, b) => byGroup(a, b) || byMember(a, b));
    byId("overdue-title").textContent = `Overdue on ${day(Date.now())}`;
    return { items, total: items.length, totalCapped: false };
  },
  row: rows,
  noun: "overdue book",
  none: "Nothing is overdue.",
}));

byId("print").onclick = async () => {
  if (await list.show()) print();
};

export function showOverdue() {
  list.show();
}
