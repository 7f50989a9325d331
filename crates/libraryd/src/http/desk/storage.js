// Where the queue is kept, so that neither a reload nor a closed tab loses it.
//
// A queue belongs to one tab, and is in that tab's storage. When the page goes, the entries that
// still need attention move to the storage that all tabs share, and the next page that is signed in
// takes them over. So no two pages work on one entry.

import { newKey, session } from "./api.js";
import { hasSignedOut } from "./sign-out.js";

/** @import {Entry} from "./queue.js" */

const QUEUE_KEY = "libraryd-queue";
const LEFT_KEY = "libraryd-left";
/** Under this and its own id, each page tells the others how many of its entries are unfinished. */
const UNFINISHED_PREFIX = "libraryd-unfinished-";
const unfinishedKey = UNFINISHED_PREFIX + newKey();

let hasLeft = false;

/** @param {Entry} entry */
export const isUnfinished = ({ state }) => state === "waiting" || state === "asking";
/** @param {Entry} entry */
export const needsAttention = ({ state, isDismissed }) => state !== "done" && !isDismissed;

/** Whether this page may still work on its queue. */
export function isInCharge() {
  return session.token !== null && !hasLeft && !hasSignedOut();
}

/**
 * @param {Storage} storage
 * @param {string} key
 * @returns {Entry[]}
 */
function read(storage, key) {
  return JSON.parse(storage.getItem(key) ?? "[]");
}

export function load() {
  return read(sessionStorage, QUEUE_KEY);
}

/** Takes over what other pages have left. */
export function takeLeft() {
  const left = read(localStorage, LEFT_KEY);
  localStorage.removeItem(LEFT_KEY);
  return left;
}

/** @param {Entry[]} entries */
export function save(entries) {
  if (!isInCharge()) return;
  sessionStorage.setItem(QUEUE_KEY, JSON.stringify(entries));
  const unfinished = entries.filter(isUnfinished).length;
  if (unfinished) localStorage.setItem(unfinishedKey, String(unfinished));
  else localStorage.removeItem(unfinishedKey);
}

/** @param {Entry[]} entries */
export function leave(entries) {
  if (!isInCharge()) return;
  // A scan takes along the entry that says whom it is for.
  const turns = new Set(entries.filter(isUnfinished).map(({ turn }) => turn));
  const moves = (/** @type {Entry} */ entry) => needsAttention(entry) || turns.has(entry.key);
  const left = [...takeLeft(), ...entries.filter(moves)];
  if (left.length) localStorage.setItem(LEFT_KEY, JSON.stringify(left));
  save(entries.filter((entry) => !moves(entry)));
  hasLeft = true;
}

/** How many entries are unfinished, in all tabs together. */
export function countUnfinished() {
  const counts = Object.entries(localStorage).filter(([key]) => key.startsWith(UNFINISHED_PREFIX));
  const left = read(localStorage, LEFT_KEY).filter(isUnfinished).length;
  return counts.reduce((sum, [, count]) => sum + Number(count), left);
}
