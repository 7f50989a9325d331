// Reading lists from the API.

import { Failure, get } from "./api.js";

/** @import {Book, Loan, Member, Options, Page} from "./api.js" */
/**
 * Reads the first `rows` of a list.
 * @template T
 * @typedef {(rows: number, options: Options) => Promise<Page<T>>} Load
 */

const PAGE_SIZE = 100;
/** How many of the books, and of the members, that match a text have their loans read. */
const MATCHES = 10;

/**
 * Reads a list from its start, since rows may have come or gone since the last page.
 * @param {string} path
 * @param {Record<string, string | number>} query
 * @returns {Load<any>}
 */
export function pages(path, query) {
  return async (rows, options) => {
    const size = Math.min(rows, PAGE_SIZE);
    const items = [];
    for (let page = 0; ; page++) {
      const last = await get(path, { ...query, page, size }, options);
      items.push(...last.items);
      if (items.length >= Math.min(rows, last.total) || last.items.length < size) {
        return { ...last, items };
      }
    }
  };
}

/**
 * The matches, or else those of the server's `suggestion`, which the page then has.
 * @param {string} q
 * @returns {Load<Book>}
 */
export function searchBooks(q) {
  return async (rows, options) => {
    const page = await pages("books", { q })(rows, options);
    const { suggestion } = page;
    if (!suggestion) return page;
    return { ...(await pages("books", { q: suggestion })(rows, options)), suggestion };
  };
}

/**
 * @param {Record<string, string | number>} filter
 * @param {Options} options
 * @returns {Promise<Loan[]>}
 */
export async function allLoans(filter, options) {
  return (await pages("loans", filter)(Infinity, options)).items;
}

/**
 * A member's or a book's closed loans, with the one that was closed last first.
 * @param {Record<string, number>} filter
 * @returns {Load<Loan>}
 */
export function closedLoans(filter) {
  return async (rows, options) => {
    const read = (/** @type {number} */ page) =>
      get("loans", { ...filter, status: "returned", page, size: PAGE_SIZE }, options);
    /** @type {Page<Loan>} */
    const { items, total } = await read(0);
    // The newest loans are on the last pages. A long history is read only as far as it is shown.
    const loans = [];
    for (
      let page = Math.ceil(total / PAGE_SIZE) - 1;
      page >= 0 && loans.length < rows + PAGE_SIZE;
      page--
    ) {
      loans.push(...(page === 0 ? items : /** @type {Loan[]} */ ((await read(page)).items)));
    }
    loans.sort((a, b) => Date.parse(b.returnedAt ?? "") - Date.parse(a.returnedAt ?? ""));
    return { items: loans.slice(0, rows), total, totalCapped: false };
  };
}

/**
 * The open loans of the best matches among books and members.
 * @param {string} q
 * @param {Options} options
 * @returns {Promise<Page<Loan>>}
 */
export async function matchingLoans(q, options) {
  /** @type {Page<Member>} */
  const members = await get("members", { q, size: MATCHES }, options).catch(noneIfInvalid);
  // A member's name is no slip in a title.
  /** @type {Page<Book>} */
  const books = await (members.total ? pages("books", { q }) : searchBooks(q))(PAGE_SIZE, options);
  const lent = books.items.filter((book) => book.available < book.copies);
  const filters = [
    ...members.items.map(({ id }) => ({ memberId: id })),
    ...lent.slice(0, MATCHES).map(({ id }) => ({ bookId: id })),
  ];
  /** @type {Map<number, Loan>} */
  const loans = new Map();
  for (const filter of filters) {
    for (const loan of await allLoans({ ...filter, status: "open" }, options))
      loans.set(loan.id, loan);
  }
  const totalCapped = books.total > PAGE_SIZE || Math.max(lent.length, members.total) > MATCHES;
  if (totalCapped && loans.size === 0) throw new Failure({ code: "TOO_MANY" });
  const suggestion = members.total ? undefined : books.suggestion;
  return { items: [...loans.values()], total: loans.size, totalCapped, suggestion };
}

/**
 * A long title has more words than a search for members takes.
 * @param {unknown} error
 */
function noneIfInvalid(error) {
  if (error instanceof Failure && error.problem.field) return { items: [], total: 0 };
  throw error;
}
