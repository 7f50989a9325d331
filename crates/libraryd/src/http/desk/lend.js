// Lending: name a member, then scan or choose their books.

import { bookRow } from "./books.js";
import { isCode } from "./codes.js";
import {
  button,
  byId,
  endOfDay,
  focusMainField,
  fullName,
  inputById,
  make,
  onEnter,
  particulars,
  tag,
} from "./dom.js";
import { List } from "./list.js";
import { loanLists } from "./loans.js";
import { pages, searchBooks } from "./lookups.js";
import { memberRow } from "./members.js";
import { skip } from "./notices.js";
import { enqueue, entries } from "./queue.js";
import { isUnfinished } from "./storage.js";

/**
 * @import {Book, Member, Person} from "./api.js"
 * @import {Entry} from "./queue.js"
 */

const [who, what, due] = [inputById("lend-member"), inputById("lend-book"), inputById("lend-due")];
/** @type {Person | undefined} */
let borrower;
/**
 * The entry that is to find the borrower. Books can be scanned for them meanwhile.
 * @type {Entry | undefined}
 */
let turn;

const members = new List(
  "lend-members",
  () =>
    who.value.trim()
      ? {
          load: pages("members", { q: who.value }),
          row: (/** @type {Member} */ member) =>
            memberRow(
              member,
              button("Choose", () => serve(member), fullName(member)),
            ),
          noun: "member",
          none: "No member has that name. Check the spelling, or add them under Members.",
        }
      : null,
  who,
);

const books = new List(
  "lend-books",
  () =>
    what.value.trim()
      ? {
          load: searchBooks(what.value),
          row: (/** @type {Book} */ book) =>
            bookRow(
              book,
              button("Lend", () => lendChosen(book), book.title, book.id),
            ),
          noun: "book",
          none: "No book matches. Try fewer words.",
        }
      : null,
  what,
);

const showLoans = loanLists("borrower", "book");

/**
 * Starts a member's turn, or with neither argument waits for the next member.
 * @param {Person} [member]
 * @param {Entry} [lookUp]
 */
export function serve(member, lookUp) {
  const last = turn;
  borrower = member;
  turn = lookUp;
  if (last?.question && !hasScans(last)) skip(last);
  who.value = what.value = due.value = "";
  byId("choose-member").hidden = Boolean(member ?? lookUp);
  byId("borrower").hidden = !byId("choose-member").hidden;
  members.show();
  books.show();
  showBorrower();
  focusMainField();
}

/** @param {Entry} lookUp */
function hasScans(lookUp) {
  return entries.some((entry) => entry.turn === lookUp.key);
}

function showBorrower() {
  const heading = byId("borrower-name");
  if (borrower) {
    heading.replaceChildren(
      make("bdi", {}, borrower.name),
      " ",
      make("small", {}, particulars(borrower)),
    );
    if (borrower.active === false) heading.append(" ", tag("may not borrow", "bad"));
  } else if (turn) {
    const state = isUnfinished(turn)
      ? make("small", {}, "not chosen yet")
      : tag("not found", "bad");
    heading.replaceChildren(`“${turn.text}” `, state);
  } else {
    heading.replaceChildren();
  }
  showLoans(borrower && { memberId: borrower.id });
}

/**
 * Queues a loan to whoever is being served now, who may have walked off by the time that it is made.
 * @param {string} text
 * @param {Entry["book"]} [book]
 */
export function lend(text, book) {
  const to = borrower ? ` to ${borrower.name}` : turn ? ` to “${turn.text}”` : "";
  const dueAt = endOfDay(due.value);
  enqueue({
    job: "lend",
    what: `lend “${text}”${to}`,
    text,
    book,
    member: borrower,
    turn: turn?.key,
    dueAt,
  });
  focusMainField();
}

/** @param {Book} book */
function lendChosen({ id, title }) {
  what.value = "";
  books.show();
  lend(title, { id, title });
}

onEnter(who, (text) => {
  who.value = "";
  members.show();
  if (isCode(text)) lend(text);
  else serve(undefined, enqueue({ job: "choose", text, what: `find the member “${text}”` }));
});

onEnter(what, (text) => {
  what.value = "";
  books.show();
  lend(text);
});

addEventListener("queue-changed", () => {
  if (!turn || borrower || isUnfinished(turn)) return;
  borrower = turn.member;
  // Not while she is at this member's books, or a title would be taken for a name.
  if (!borrower && !hasScans(turn) && !what.value) serve();
  else showBorrower();
});
addEventListener("view-changed", () => serve());
addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && !byId("lend").hidden && !document.querySelector("dialog[open]")) serve();
});
byId("next-member").onclick = () => serve();
