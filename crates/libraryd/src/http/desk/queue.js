// The one ordered, stored queue of what the librarian has done.
//
// 1. An entry is stored when she presses Enter, before anything is looked up.
// 2. Entries are carried out one at a time, in her order.
// 3. A question holds back only the later entries about the same book, and the scans for the
//    member whom it asks about.
// 4. An entry's requests are stored before the first is sent, and are only ever repeated unchanged,
//    under their keys.
// 5. Each entry ends as done, or as a notice that stays until she dismisses it or the same action
//    succeeds.

import { Failure, newKey, send } from "./api.js";
import { decide } from "./decide.js";
import { doneText, failureText } from "./reasons.js";
import {
  isInCharge,
  isUnfinished,
  leave,
  load,
  needsAttention,
  save,
  takeLeft,
} from "./storage.js";

/** @import {Loan, Options, Person, Request} from "./api.js" */
/**
 * What is to be done. One without `steps` is a scan or a typed text, which `decide` works out.
 * @typedef {object} Plan
 * @property {string} job such as "lend" or "return"
 * @property {string} what completes "Could not …"
 * @property {string} [text] as it was scanned or typed
 * @property {string} [turn] the key of the entry that finds the member
 * @property {Person} [member]
 * @property {{id: number, title: string}} [book]
 * @property {string} [dueAt]
 * @property {(Request & {name?: string})[]} [steps] with the names to list if they are not made
 * @property {string} [done] is said once the server has confirmed every step
 */
/**
 * @typedef {{label: string, subject: string, plan: Partial<Plan>}} Choice
 * @typedef {{text: string, choices: Choice[]}} Question
 * @typedef {object} Progress
 * @property {string} key
 * @property {number} at when she did it
 * @property {"waiting" | "asking" | "done" | "refused" | "unsure"} state
 * @property {Question} [question] while it is unanswered
 * @property {number} made how many steps the server has confirmed
 * @property {number} [sentAt] when the first step was first sent
 * @property {Loan} [loan] as the last step left it
 * @property {string} [said] how it ended
 * @property {boolean} [isDismissed]
 * @property {boolean} [isUndone]
 * @typedef {Plan & Progress} Entry
 */

/** The server remembers a key for 24 hours. After that, a repeat could make the change twice. */
const KEY_MS = 23 * 3_600_000;
/** How many of the entries that need no attention are kept, to be looked at and undone. */
const HISTORY = 100;
/** How often a question's choices are read again, in case another desk has changed them. */
const REFRESH_MS = 10_000;

/** Oldest first. */
export let entries = load();
/**
 * The entry that is being carried out, and why that is taking long.
 * @type {{entry: Entry, stop: AbortController, delay?: string} | null}
 */
export let current = null;
let refreshing = new AbortController();

/** Stores the queue, shows it, and carries on with it. */
function changed() {
  if (!entries.some(isUnfinished)) {
    const old = new Set(entries.filter((entry) => !needsAttention(entry)).slice(0, -HISTORY));
    entries = entries.filter((entry) => !old.has(entry));
  }
  save(entries);
  const entry = !current && isInCharge() && next();
  if (entry) work(entry);
  dispatchEvent(new Event("queue-changed"));
}

/** Takes up what was left unfinished, in this tab or in one that has been closed. */
export function resume() {
  entries = [...entries, ...takeLeft()].sort((a, b) => a.at - b.at);
  changed();
  refreshQuestions();
}

/** @param {Plan} plan */
export function enqueue(plan) {
  // Two entries never have the same time, so sorting by it restores their order.
  const at = Math.max(Date.now(), (entries.at(-1)?.at ?? 0) + 1);
  /** @type {Entry} */
  const entry = { ...plan, key: newKey(), at, state: "waiting", made: 0 };
  entries.push(entry);
  changed();
  return entry;
}

/**
 * @param {Entry} entry
 * @param {Partial<Entry>} changes
 */
export function update(entry, changes) {
  Object.assign(entry, changes);
  changed();
}

/**
 * @param {Entry} entry
 * @param {Partial<Plan>} plan
 */
export function answer(entry, plan) {
  if (entry.state === "asking") update(entry, { ...plan, state: "waiting", question: undefined });
}

/**
 * Ends an entry that is unfinished.
 * @param {Entry} entry
 * @param {"STOPPED" | "SKIPPED"} code
 */
export function giveUp(entry, code) {
  if (current?.entry === entry) return current.stop.abort();
  if (isUnfinished(entry)) update(entry, failed(entry, new Failure({ code }, "sentAt" in entry)));
}

/**
 * Drops the finished entries that name a member who has been erased.
 * @param {Person} member
 */
export function forget({ id, name }) {
  const names = (/** @type {Entry} */ { member, what, said }) =>
    member ? member.id === id : `${what} ${said}`.includes(name);
  entries = entries.filter((entry) => isUnfinished(entry) || !names(entry));
  changed();
}

/** @param {Entry} entry one that has erased its member, and is to say so without the name */
function erased(entry) {
  const member = /** @type {Person} */ (entry.member);
  Object.assign(entry, { member: undefined, what: "", said: `Erased member no. ${member.id}.` });
  forget(member);
  dispatchEvent(new CustomEvent("member-erased", { detail: member }));
}

/** The first entry that is waiting and is not held back. */
function next() {
  /** @type {Entry[]} */
  const held = [];
  for (const entry of entries.filter(isUnfinished)) {
    const { state, book, turn } = entry;
    const waitsFor = (/** @type {Entry} */ other) =>
      other.book?.id === book?.id || other.key === turn;
    if (state === "asking" || (book && held.some(waitsFor))) held.push(entry);
    else return entry;
  }
}

/**
 * Takes an entry one stage further.
 * @param {Entry} entry
 */
async function work(entry) {
  const mine = (current = /** @type {NonNullable<typeof current>} */ ({
    entry,
    stop: new AbortController(),
  }));
  const onWait = (/** @type {string} */ why) => {
    mine.delay = why;
    dispatchEvent(new Event("queue-changed"));
  };
  const options = { signal: mine.stop.signal, onWait };
  const outcome = await (entry.steps ? carryOut(entry, options) : lookUp(entry, options)).catch(
    (error) => failed(entry, error),
  );
  current = null;
  Object.assign(entry, outcome);
  if (entry.state === "done") dismissRefusals(entry);
  if (entry.state === "done" && entry.job === "erase") erased(entry);
  changed();
  if (entry.sentAt) dispatchEvent(new Event("library-changed"));
}

/**
 * @param {Entry} entry
 * @param {Options} options
 * @returns {Promise<Partial<Entry>>}
 */
async function lookUp(entry, options) {
  const decision = await decide(entry, entries.slice(0, entries.indexOf(entry)), options);
  if ("choices" in decision) return { state: "asking", question: decision };
  return { ...decision, state: "waiting", question: undefined };
}

/**
 * @param {Entry} entry
 * @param {Options} options
 * @returns {Promise<Partial<Entry>>}
 */
async function carryOut(entry, options) {
  // After a reload, the step that was under way may have been made.
  let unsure = "sentAt" in entry;
  for (const step of entry.steps?.slice(entry.made) ?? []) {
    entry.sentAt ??= Date.now();
    save(entries);
    const request = { ...step, key: `${entry.key}-${entry.made}` };
    const result = await send(request, { ...options, unsure, until: entry.sentAt + KEY_MS });
    if (step.path.startsWith("loans")) entry.loan = result;
    if (entry.job === "enrol") entry.member = result;
    entry.made++;
    unsure = false;
  }
  // The steps may hold names, which an erasure would not find there.
  return { state: "done", said: doneText(entry), steps: undefined };
}

/**
 * @param {Entry} entry
 * @param {unknown} error
 * @returns {Partial<Entry>}
 */
function failed(entry, error) {
  const state = error instanceof Failure && error.unsure ? "unsure" : "refused";
  return { state, said: failureText(entry, error), question: undefined, steps: undefined };
}

/**
 * Takes away the notices that an entry's success has made untrue.
 * @param {Entry} done
 */
function dismissRefusals(done) {
  const isSame = (/** @type {Entry} */ old) => {
    if (old.state !== "refused" || old.isDismissed || old.job !== done.job) return false;
    if (done.job === "choose") return true;
    const isSameThing = old.book
      ? old.book.id === done.book?.id
      : (old.text ?? old.what) === (done.text ?? done.what);
    // A book that was refused for want of a member may have left with somebody else.
    return (
      isSameThing && (old.member?.id === done.member?.id || (!old.member && done.job !== "lend"))
    );
  };
  const same = entries.slice(0, entries.indexOf(done)).filter(isSame);
  // In a class set, each refusal is for another copy.
  for (const old of done.member?.maxLoans ? same.slice(0, 1) : same) old.isDismissed = true;
}

/** Reads each question's choices again. Only she answers it, even if one choice is left. */
async function refreshQuestions() {
  refreshing.abort();
  const { signal } = (refreshing = new AbortController());
  for (const entry of entries.filter(({ question }) => question)) {
    const asked = entry.question;
    const outcome = await lookUp(entry, { signal }).catch((error) => failed(entry, error));
    if (signal.aborted) return;
    if (asked && entry.question === asked) update(entry, outcome);
  }
}

addEventListener("library-changed", refreshQuestions);
addEventListener("focus", refreshQuestions);
setInterval(refreshQuestions, REFRESH_MS);
addEventListener("pagehide", () => leave(entries));
addEventListener("beforeunload", (event) => {
  if (current && isInCharge()) event.preventDefault();
});
