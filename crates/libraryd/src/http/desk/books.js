// The catalogue, which anyone can search and a librarian can edit.

import { session } from "./api.js";
import { change, changedFields } from "./changes.js";
import { ask, button, byId, confirmed, inputById, onEnter, row, tag } from "./dom.js";
import { List, pages } from "./list.js";
import { isBarcode } from "./loans.js";

/** @import {Book} from "./api.js" */

const input = inputById("books-q");
const dialog = /** @type {HTMLDialogElement} */ (byId("book-dialog"));

/**
 * @param {Book} book
 * @param {HTMLElement[]} buttons
 */
export function bookRow({ title, author, year, isbn, copies, available }, ...buttons) {
  const shelf = available
    ? tag(`${available} of ${copies} on the shelf`, "good")
    : tag(copies ? "on loan" : "no copies", "bad");
  const date = year !== null && (year < 0 ? `${-year} BC` : String(year));
  return row(title, [author, date, isbn, shelf], ...buttons);
}

const list = new List(
  "books-list",
  () => ({
    load: pages("books", { q: input.value }),
    row: (/** @type {Book} */ book) =>
      session.token
        ? bookRow(
            book,
            button("Edit", () => edit(book), book.title),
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
  const searched = { [isBarcode(input.value) ? "isbn" : "title"]: input.value };
  return ask("book-dialog", { ...searched, copies: 1 }, (typed, say) => {
    const [what, done] = [`add “${typed.title}”`, `Added “${typed.title}”`];
    return change({ method: "POST", path: "books", body: fields(typed), what, done }, say);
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
      await change({ method: "DELETE", path, what: `delete ${name}`, done: `Deleted ${name}` });
    }
  };
  return ask("book-dialog", book, (typed, say) => {
    const body = changedFields(book, fields(typed));
    const done = `Saved “${typed.title}”`;
    return change({ method: "PATCH", path, body, what: `save ${name}`, done }, say);
  });
}

byId("add-book").onclick = add;
// A scanner's Enter moves on, instead of saving a book that is half filled in.
dialog.onkeydown = (event) => {
  if (event.key === "Enter" && event.target === dialog.querySelector("[name=isbn]")) {
    event.preventDefault();
    /** @type {HTMLElement | null} */ (dialog.querySelector("[name=year]"))?.focus();
  }
};
onEnter(input, () => {
  list.show();
  // The next scan then replaces this one.
  input.select();
});

export function showBooks() {
  list.show();
}
