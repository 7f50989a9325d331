// Taking back: scan a book, or find its loan by title or by name.

import { inputById, onEnter } from "./dom.js";
import { List } from "./list.js";
import { loanRow } from "./loans.js";
import { matchingLoans, pages } from "./lookups.js";
import { enqueue } from "./queue.js";

/** @import {Loan} from "./api.js" */

const input = inputById("return-q");

const list = new List(
  "return-list",
  () => {
    const q = input.value.trim();
    const words = { noun: "open loan", row: (/** @type {Loan} */ loan) => loanRow(loan, "book") };
    return q
      ? {
          ...words,
          load: (_, options) => matchingLoans(q, options),
          none: "Nothing like that is on loan.",
        }
      : { ...words, load: pages("loans", { status: "open" }), none: "Nothing is on loan." };
  },
  input,
);

/** @param {string} text */
export function takeBackText(text) {
  enqueue({ job: "return", text, what: `take back “${text}”` });
}

onEnter(input, (text) => {
  showReturns();
  takeBackText(text);
});

export function showReturns() {
  input.value = "";
  list.show();
}
