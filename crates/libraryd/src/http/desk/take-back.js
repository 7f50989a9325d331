// Taking back: scan a book, or find its loan by title or by name.

import { Failure, get } from "./api.js";
import { button, byId, focusMainField, inputById, make, onEnter } from "./dom.js";
import { List, pages } from "./list.js";
import { isBarcode, loanRow, scan, takeBack, takenBackAt } from "./loans.js";

/** @import {Book, Loan, Member, Options, Page} from "./api.js" */

/** Within this time, a second scan of a book is more likely a slip than another copy. */
const RESCAN_MS = 60_000;
/** How many of the books, and of the members, that match a text have their loans read. */
const MATCHES = 10;

const input = inputById("return-q");

/**
 * The open loans of the best matches among books and members.
 * @param {string} q
 * @param {Options} options
 * @returns {Promise<Page<Loan>>}
 */
async function matchingLoans(q, options) {
  /** @type {[Page<Book>, Page<Member>]} */
  const [books, members] = await Promise.all([
    get("books", { q, size: 100 }, options),
    get("members", { q, size: MATCHES }, options).catch(noneIfInvalid),
  ]);
  const lent = books.items.filter((book) => book.available < book.copies);
  const filters = [
    ...members.items.map(({ id }) => ({ memberId: id })),
    ...lent.slice(0, MATCHES).map(({ id }) => ({ bookId: id })),
  ];
  /** @type {Map<number, Loan>} */
  const loans = new Map();
  for (const filter of filters) {
    const page = await pages("loans", { ...filter, status: "open" })(Infinity, options);
    for (const loan of page.items) loans.set(loan.id, loan);
  }
  const totalCapped = books.total > 100 || Math.max(lent.length, members.total) > MATCHES;
  if (totalCapped && loans.size === 0) throw new Failure({ code: "TOO_MANY" });
  return { items: [...loans.values()], total: loans.size, totalCapped };
}

/**
 * A long title has more words than a search for members takes.
 * @param {unknown} error
 */
function noneIfInvalid(error) {
  if (error instanceof Failure && error.problem.field) return { items: [], total: 0 };
  throw error;
}

const list = new List(
  "return-list",
  () => {
    const q = input.value.trim();
    const words = { noun: "open loan", row: (/** @type {Loan} */ loan) => loanRow(loan) };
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

/**
 * Adds a question that stays until it is answered, so that scanning can go on meanwhile.
 * @param {Book} book
 * @param {Loan[]} loans
 */
function askWhose(book, loans) {
  const choice = (/** @type {Loan} */ loan) => {
    const answer = () => {
      question.remove();
      focusMainField();
      takeBack(loan);
    };
    return button(loan.memberName ?? "", answer);
  };
  /** @type {HTMLElement} */
  const question = make(
    "fieldset",
    {},
    make(
      "legend",
      {},
      `Whose copy of “${book.title}” is it? It is not taken back until you choose.`,
    ),
    make(
      "menu",
      {},
      ...loans.map(choice),
      button("Skip", () => question.remove()),
    ),
  );
  byId("return-questions").append(question);
}

onEnter(input, async (text) => {
  if (!isBarcode(text)) {
    // A title that is typed may not be the book in hand, so this only leads to its button.
    await list.choose({ alwaysAsk: true });
    return;
  }
  input.value = "";
  list.show();
  await scan(text, async (book, options) => {
    /** @type {Page<Loan>} */
    const { items } = await pages("loans", { bookId: book.id, status: "open" })(Infinity, options);
    const [first, second] = items;
    if (!first) return `“${book.title}” is not on loan, so it can go back on the shelf.`;
    if (second || Date.now() - (takenBackAt.get(book.id) ?? 0) < RESCAN_MS) askWhose(book, items);
    else takeBack(first);
  });
});

export function showReturns() {
  list.show();
}
