// Lending: choose a member, then scan or choose their books.

import { bookRow } from "./books.js";
import { change } from "./changes.js";
import { button, byId, focusMainField, inputById, onEnter, tag } from "./dom.js";
import { List, pages } from "./list.js";
import { isBarcode, loanRow, scan } from "./loans.js";
import { memberRow } from "./members.js";

/** @import {Book, Member} from "./api.js" */

const [who, what, due] = [inputById("lend-member"), inputById("lend-book"), inputById("lend-due")];
/** @type {Member | null} */
let borrower = null;

const members = new List(
  "lend-members",
  () =>
    who.value.trim()
      ? {
          load: pages("members", { q: who.value }),
          row: (/** @type {Member} */ member) =>
            memberRow(
              member,
              button("Choose", () => serve(member), member.name),
            ),
          noun: "member",
          none: isBarcode(who.value)
            ? "That is a book's barcode. Choose the member first, by name."
            : "No member has that name. Check the spelling, or add them under Members.",
        }
      : null,
  who,
);

const books = new List(
  "lend-books",
  () =>
    what.value.trim()
      ? {
          load: pages("books", { q: what.value }),
          row: (/** @type {Book} */ book) =>
            bookRow(
              book,
              button("Lend", () => takeText()(book), book.title),
            ),
          noun: "book",
          none: "No book matches. Try fewer words.",
        }
      : null,
  what,
);

const loans = new List(
  "borrower-loans",
  () =>
    borrower && {
      load: pages("loans", { memberId: borrower.id, status: "open" }),
      row: (/** @type {import("./api.js").Loan} */ loan) => loanRow(loan),
      noun: "book",
      none: "Nothing.",
    },
);

/** @param {Member | null} member */
export function serve(member) {
  borrower = member;
  who.value = what.value = due.value = "";
  byId("choose-member").hidden = member !== null;
  byId("borrower").hidden = member === null;
  byId("borrower-name").replaceChildren(member?.name ?? "");
  if (member?.active === false) byId("borrower-name").append(" ", tag("may not borrow", "bad"));
  loans.clear();
  for (const list of [members, books, loans]) list.show();
  focusMainField();
}

/**
 * Empties the field for the next book. Gives what lends a book to the present member, who may have
 * walked off by the time that a busy server has found it.
 */
function takeText() {
  const member = borrower;
  const dueAt = due.value ? new Date(`${due.value}T23:59:59`).toISOString() : undefined;
  what.value = "";
  books.show();
  focusMainField();
  return (/** @type {Book} */ book) => {
    if (!member) return;
    const subject = `“${book.title}” to ${member.name}`;
    const body = { bookId: book.id, memberId: member.id, dueAt };
    const words = { what: `lend ${subject}`, done: `Lent ${subject}`, due: true };
    change({ method: "POST", path: "loans", body, ...words });
  };
}

onEnter(who, async () => {
  const only = await members.choose();
  if (only) serve(only);
});

onEnter(what, async (text) => {
  if (isBarcode(text)) {
    const lend = takeText();
    await scan(text, async (book) => lend(book));
  } else {
    const only = await books.choose();
    if (only) takeText()(only);
  }
});

due.max = "2999-12-30";
byId("next-member").onclick = () => serve(null);
byId("borrower").onkeydown = (event) => {
  if (event.key === "Escape" && !what.value) serve(null);
};
