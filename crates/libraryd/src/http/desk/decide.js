// Working out what a scan or a typed text means, when its turn in the queue has come.
//
// Each function gives what it has found out, or a question, or throws a refusal. None changes
// anything, so each can be repeated after a reload.

import { Failure, get } from "./api.js";
import { idIn, isCode, isbnIn } from "./codes.js";
import { day, fullName } from "./dom.js";
import { allLoans, matchingLoans, searchBooks } from "./lookups.js";
import { borrower, restore, takeBack } from "./plans.js";

/**
 * @import {Book, Loan, Member, Options, Page} from "./api.js"
 * @import {Choice, Entry, Plan, Question} from "./queue.js"
 * @typedef {Promise<Partial<Plan> | Question>} Decision
 */

/** Within this time, a second scan of a book is more likely a slip than another member's copy. */
const RESCAN_MS = 60_000;
/** How many of the matches for a typed text are offered. */
const CHOICES = 10;

/**
 * @param {Entry} entry
 * @param {Entry[]} earlier
 * @param {Options} options
 * @returns {Decision}
 */
export async function decide(entry, earlier, options) {
  const { job, text = "", book, member, turn } = entry;
  if (job === "choose") return findMember(entry, options);
  const chosen = !member && earlier.find(({ key }) => key === turn)?.member;
  // An open question stays one, until she answers it.
  if (chosen && !entry.question) {
    return { member: chosen, what: `lend “${book?.title ?? text}” to ${chosen.name}` };
  }
  if (!book) {
    if (isCode(text)) return about(entry, await findScanned(text, options));
    return job === "lend" ? findTitle(entry, options) : findLoans(text, options);
  }
  if (job === "return") return takeBackCopy(entry, book, earlier, options);
  if (job !== "lend") throw new Failure({ code: "WRONG_VIEW" });
  if (!member) throw new Failure({ code: "NO_MEMBER" });
  return lendCopy(entry, book, member, options);
}

/**
 * Names the book in an entry that had only a text.
 * @param {Entry} entry
 * @param {Book} book
 */
function about({ what, text }, { id, title }) {
  return { book: { id, title }, what: what.replace(`“${text}”`, () => `“${title}”`) };
}

/**
 * @template T
 * @param {string} text
 * @param {Page<T>} page
 * @param {(item: T) => Choice} choice
 * @returns {Question}
 */
function whichOf(text, { items, total, totalCapped, suggestion }, choice) {
  const instead = suggestion ? ` Nothing matches, so these are for “${suggestion}”.` : "";
  const more = total > CHOICES || totalCapped ? " More match than are shown." : "";
  return { text: text + instead + more, choices: items.slice(0, CHOICES).map(choice) };
}

/**
 * @param {Entry} entry
 * @param {Options} options
 * @returns {Decision}
 */
async function findMember({ text = "", question }, options) {
  /** @type {Page<Member>} */
  const page = await get("members", { q: text, size: CHOICES }, options);
  const [first, second] = page.items;
  if (!first) throw new Failure({ code: "NO_SUCH_MEMBER" });
  if (!second && !question) return { member: first, steps: [] };
  return whichOf(`Who is “${text}”?`, page, (member) => ({
    label: "Choose",
    subject: [fullName(member), member.email].filter(Boolean).join(", "),
    plan: { member, steps: [] },
  }));
}

/**
 * @param {string} code
 * @param {Options} options
 */
async function findScanned(code, options) {
  const [isbn, id] = [isbnIn(code), idIn(code)];
  if (!isbn && !id) throw new Failure({ code: "NOT_A_BOOK_CODE" });
  /** @type {Page<Book>} */
  const { items } = await get("books", { q: isbn ?? code, size: 1 }, options);
  // A title could hold the number too. The two lengths of an ISBN share these nine digits.
  const book = items.find((book) =>
    isbn ? book.isbn?.slice(3, 12) === isbn.slice(-10, -1) : book.id === id,
  );
  if (!book) throw new Failure({ code: isbn ? "NO_SUCH_ISBN" : "NO_SUCH_LABEL" });
  return book;
}

/**
 * @param {Entry} entry
 * @param {Options} options
 * @returns {Decision}
 */
async function findTitle(entry, options) {
  const { text = "", what, question } = entry;
  const page = await searchBooks(text)(CHOICES, options);
  const [first, second] = page.items;
  if (!first) throw new Failure({ code: "NO_SUCH_TITLE" });
  // A few digits may be a title, or what is left of a misread barcode.
  const isSure = !second && !question && !page.suggestion && /\p{L}/u.test(text);
  if (isSure) return about(entry, first);
  return whichOf(`To ${what}, choose the book.`, page, (book) => ({
    label: "Lend",
    subject: [book.title, book.author, `#${book.id}`].filter(Boolean).join(", "),
    plan: about(entry, book),
  }));
}

/**
 * @param {Entry} entry
 * @param {NonNullable<Entry["book"]>} book
 * @param {NonNullable<Entry["member"]>} member
 * @param {Options} options
 * @returns {Decision}
 */
async function lendCopy({ dueAt, question }, book, member, options) {
  const lend = {
    method: "POST",
    path: "loans",
    body: { bookId: book.id, memberId: member.id, dueAt },
  };
  const done = `Lent “${book.title}” to ${member.name}`;
  const lost = await lostCopies(book.id, options);
  if (lost.length === 0 || (await get(`books/${book.id}`, {}, options)).available > 0) {
    const plan = { done, steps: [lend] };
    if (!question) return plan;
    const choice = { label: "Lend", subject: `${book.title}, ${fullName(member)}`, plan };
    return { text: `“${book.title}” has changed meanwhile. Lend it?`, choices: [choice] };
  }
  return {
    text: `No copy of “${book.title}” is on the shelf. Is this a lost one, to restore and lend to ${fullName(member)}?`,
    choices: lost.map((loan) => ({
      ...loanChoice(loan),
      plan: { done, steps: [...restore(loan).steps, lend] },
    })),
  };
}

/**
 * A title or a name may not be the book in hand, so this always asks.
 * @param {string} text
 * @param {Options} options
 * @returns {Decision}
 */
async function findLoans(text, options) {
  const page = await matchingLoans(text, options);
  if (page.total === 0) throw new Failure({ code: "NO_SUCH_LOAN" });
  return whichOf(`Which loan of “${text}” is coming back?`, page, loanChoice);
}

/**
 * @param {Entry} entry
 * @param {NonNullable<Entry["book"]>} book
 * @param {Entry[]} earlier
 * @param {Options} options
 * @returns {Decision}
 */
async function takeBackCopy({ at, text, question }, book, earlier, options) {
  const open = await allLoans({ bookId: book.id, status: "open" }, options);
  const loans = [...open, ...(await lostCopies(book.id, options))];
  const [first] = loans;
  if (!first) throw new Failure({ code: "NOT_ON_LOAN" });

  // It may be the copy that another member has just handed in, or was refused.
  const raisesDoubt = (/** @type {Entry} */ other) =>
    (other.book ? other.book.id === book.id : other.text === text) &&
    other.member?.id !== first.memberId &&
    (other.state === "done" || other.job === "lend") &&
    (at - other.at < RESCAN_MS || (other.state !== "done" && !other.isDismissed));
  // While the scan waited, another desk may have taken the book back and lent it again.
  const isNewer =
    Date.parse(first.borrowedAt) > at && !earlier.some(({ loan }) => loan?.id === first.id);
  const hasOneHolder = loans.every(({ memberId }) => memberId === first.memberId);
  const isSure = hasOneHolder && !first.lost && !isNewer && !earlier.some(raisesDoubt);
  if (isSure && !question) return takeBack(first);

  // One choice stands for all the copies of a class set.
  const isFirstOfItsKind = (/** @type {Loan} */ loan) =>
    loan === loans.find(({ memberId, lost }) => memberId === loan.memberId && lost === loan.lost);
  return {
    text: first.lost
      ? `“${book.title}” was marked as lost. Restore it?`
      : `Whose copy of “${book.title}” is it? It is not taken back until you choose.`,
    choices: loans.filter(isFirstOfItsKind).map(loanChoice),
  };
}

/**
 * The lost copies that can be restored, which an erased member's cannot.
 * @param {number} bookId
 * @param {Options} options
 */
async function lostCopies(bookId, options) {
  const lost = await allLoans({ bookId, lost: "true" }, options);
  return lost.filter(({ memberName }) => memberName !== null);
}

/**
 * @param {Loan} loan
 * @returns {Choice}
 */
function loanChoice(loan) {
  const subject = `${loan.bookTitle}, ${fullName(borrower(loan))}`;
  return loan.lost
    ? {
        label: "Restore",
        subject: `${subject}, lost ${day(loan.returnedAt ?? "")}`,
        plan: restore(loan),
      }
    : { label: "Return", subject, plan: takeBack(loan) };
}
