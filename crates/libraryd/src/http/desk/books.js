// The catalogue, which anyone can search and a librarian can edit.

import { session } from "./api.js";
import { isbnIn } from "./codes.js";
import {
  ask,
  button,
  byId,
  changedFields,
  confirmed,
  inputById,
  onEnter,
  openView,
  row,
  tag,
} from "./dom.js";
import { List } from "./list.js";
import { loanLists } from "./loans.js";
import { searchBooks } from "./lookups.js";
import { change } from "./notices.js";

/** @import {Book} from "./api.js" */

const input = inputById("books-q");
const dialog = /** @type {HTMLDialogElement} */ (byId("book-dialog"));

/**
 * @param {Book} book
 * @param {HTMLElement[]} buttons
 */
export function bookRow({ id, title, author, year, isbn, copies, available }, ...buttons) {
  const shelf = available
    ? tag(`${available} of ${copies} on the shelf`, "good")
    : tag(copies ? "on loan" : "no copies", "bad");
  const date = year !== null && (year < 0 ? `${-year} BC` : String(year));
  return row(title, [author, date, isbn, `#${id}`, shelf], ...buttons);
}

const list = new List(
  "books-list",
  () => ({
    load: searchBooks(input.value),
    row: (/** @type {Book} */ book) =>
      session.token
        ? bookRow(
            book,
            button("Loans", () => openView("book-loans", book), book.title, book.id),
            button("Edit", () => edit(book), book.title, book.id),
          )
        : bookRow(book),
    noun: "book",
    none: input.value.trim()
      ? "No book matches. Try fewer words."
      : "The catalogue is empty. A librarian can add books here, or a whole list with libraryd import.",
  }),
  input,
);

/** @param {Record<string, string>} typed */
function fields({ title, author, isbn, year, copies }) {
  const [date, stock] = [year ? Number(year) : null, Number(copies)];
  return { title, author: author || null, isbn: isbn || null, year: date, copies: stock };
}

function add() {
  byId("book-title").textContent = "Add a book";
  byId("delete-book").hidden = true;
  // What was searched for in vain is probably the book to add.
  const isbn = isbnIn(input.value);
  const searched = isbn ? { isbn, title: "" } : { isbn: "", title: input.value };
  return ask("book-dialog", { ...searched, copies: 1 }, (typed, say) => {
    const [what, done] = [`add “${typed.title}”`, `Added “${typed.title}”`];
    return change(
      { job: "edit", what, done, steps: [{ method: "POST", path: "books", body: fields(typed) }] },
      say,
    );
  });
}

/** @param {Book} book */
function edit(book) {
  const [path, name] = [`books/${book.id}`, `“${book.title}”`];
  byId("book-title").textContent = "Edit the book";
  byId("delete-book").hidden = false;
  byId("delete-book").onclick = async () => {
    dialog.close();
    if (await confirmed(`Delete ${name} from the catalogue?`, "Delete")) {
      const [what, done] = [`delete ${name}`, `Deleted ${name}`];
      await change({ job: "edit", what, done, steps: [{ method: "DELETE", path }] });
    }
  };
  return ask("book-dialog", book, (typed, say) => {
    const body = changedFields(book, fields(typed));
    const [what, done] = [`save ${name}`, `Saved “${typed.title}”`];
    return change({ job: "edit", what, done, steps: [{ method: "PATCH", path, body }] }, say);
  });
}

/**
 * Puts a scan into the book that is being edited, if one is, and says whether it did.
 * @param {string} code
 */
export function fillIsbn(code) {
  if (!dialog.open) return false;
  inputById("book-isbn").value = isbnIn(code) ?? code;
  inputById(inputById("book-name").value ? "book-year" : "book-name").focus();
  return true;
}

/** @param {string} text */
export function searchFor(text) {
  input.value = isbnIn(text) ?? text;
  list.show();
  // The next scan then replaces this one.
  input.select();
}

export function showBooks() {
  list.show();
}

const showLoans = loanLists("book-loans", "member");

/** @param {Book} book */
export function showBookLoans({ id, title }) {
  byId("book-loans-title").textContent = title;
  showLoans({ bookId: id });
}

byId("add-book").onclick = add;
onEnter(input, searchFor);
