// Showing the queue: its questions, what is waiting, and what became of the rest.

import { isCode } from "./codes.js";
import { button, byId, focusMainField, keepingFocus, make, mainField, particulars } from "./dom.js";
import { undo } from "./plans.js";
import { answer, current, enqueue, entries, giveUp, update } from "./queue.js";
import { isUnfinished, needsAttention } from "./storage.js";

/** @import {Entry, Plan} from "./queue.js" */

/** How many of the things that are done are in view. The others are under "Earlier". */
const RECENT = { wide: 3, narrow: 1 };
const wide = matchMedia("(min-width: 56rem)");

/**
 * Each entry's line, and what it was made from. A line that is made again is read out again.
 * @type {Map<Entry, {line: HTMLElement, source: string}>}
 */
let lines = new Map();

/** @param {Entry} entry */
function textOf(entry) {
  if (entry.question) return entry.question.text;
  if (entry.state !== "waiting") return entry.said ?? "";
  if (!current) return `Waiting to ${entry.what}: answer the question first.`;
  if (current.entry !== entry) return `Waiting to ${entry.what}.`;
  return `Trying to ${entry.what}${current.delay ? `: ${current.delay}.` : "…"}`;
}

/** @param {Entry} entry */
function canStop(entry) {
  return entry.state === "waiting" && (!current || current.delay !== undefined);
}

/** @param {Entry} entry */
function buttonsOf(entry) {
  /** @type {(text: string, action: () => void, subject?: string) => HTMLButtonElement} */
  const act = (text, action, subject = entry.what) => {
    const run = () => {
      action();
      focusMainField();
    };
    return button(text, run, subject, entry.key + subject);
  };
  if (entry.question) {
    const choices = entry.question.choices.map(({ label, subject, plan }) => {
      const choice = act(label, () => answer(entry, plan), subject);
      choice.className = "choice";
      choice.append(": ", make("bdi", {}, subject));
      return choice;
    });
    return [...choices, act("Skip", () => skip(entry))];
  }
  if (canStop(entry)) return [act("Stop", () => giveUp(entry, "STOPPED"))];
  if (entry.state === "waiting") return [];
  if (entry.state !== "done") return [act("OK", () => update(entry, { isDismissed: true }))];
  const opposite = undo(entry);
  if (!opposite) return [];
  const run = () => {
    entry.isUndone = true;
    enqueue(opposite);
  };
  return [act("Undo", run)];
}

/**
 * Leaves a question unanswered. A book that was scanned keeps a notice; a mere search does not.
 * @param {Entry} entry
 */
export function skip(entry) {
  entry.isDismissed = !entry.book && !isCode(entry.text ?? "");
  giveUp(entry, "SKIPPED");
}

/** @param {Entry} entry */
function lineOf(entry) {
  const text = textOf(entry);
  const source = JSON.stringify([text, entry.question, entry.isUndone, canStop(entry)]);
  const old = lines.get(entry);
  if (old?.source === source) return old;
  const at = new Date(entry.at);
  const time = make(
    "time",
    { dateTime: at.toJSON() },
    at.toLocaleTimeString(undefined, { timeStyle: "short" }),
  );
  const who = entry.member && `${particulars(entry.member)} · `;
  const words = make("span", {}, text, " ", make("small", {}, who ?? null, time));
  const line = make("li", { className: entry.state }, words, make("menu", {}, ...buttonsOf(entry)));
  return { line, source };
}

/**
 * Moves as few lines as it can.
 * @param {HTMLElement} list
 * @param {Entry[]} shown
 */
function fill(list, shown) {
  const wanted = shown.flatMap((entry) => lines.get(entry)?.line ?? []);
  const kept = new Set(wanted);
  for (const line of [...list.children])
    if (!kept.has(/** @type {HTMLElement} */ (line))) line.remove();
  wanted.forEach((line, at) => {
    if (list.children[at] !== line) list.insertBefore(line, list.children[at] ?? null);
  });
}

function show() {
  const done = entries.filter(({ state, said }) => state === "done" && said).reverse();
  const earlier = done.splice(wide.matches ? RECENT.wide : RECENT.narrow);
  const questions = entries.filter(({ question }) => question);
  const delayed = current?.delay ? [current.entry] : [];
  const rest = entries.filter((entry) => needsAttention(entry) || done.includes(entry)).reverse();
  const shown = [...new Set([...questions, ...delayed, ...rest])];

  const before = lines;
  lines = new Map([...shown, ...earlier].map((entry) => [entry, lineOf(entry)]));
  keepingFocus(byId("happenings"), () => {
    fill(byId("notices"), shown);
    fill(byId("earlier-notices"), earlier);
  });
  byId("earlier").hidden = earlier.length === 0;
  for (const entry of shown) {
    const was = before.get(entry)?.line.className;
    if (was === "waiting" && entry.state !== was && entry.state !== "done") announce(entry);
  }
}

/**
 * Brings a new question or refusal into view.
 * @param {Entry} entry
 */
function announce(entry) {
  const line = lines.get(entry)?.line;
  line?.scrollIntoView({ block: "nearest" });
  // After a scan the cursor stays, since some scanners send Enter twice.
  const wasTyped = /\p{L}/u.test(entry.text ?? "") && !isCode(entry.text ?? "");
  const isIdle = document.activeElement === mainField() && !mainField()?.value;
  if (entry.question && wasTyped && isIdle && entry === entries.at(-1))
    line?.querySelector("button")?.focus();
}

/**
 * Queues a change from a dialog, which says what becomes of it too. Says whether it was done.
 * @param {Plan} plan
 * @param {(text: string) => void} [say]
 * @returns {Promise<boolean>}
 */
export function change(plan, say) {
  const [entry, ended] = [enqueue(plan), new AbortController()];
  return new Promise((resolve) => {
    const follow = () => {
      say?.(textOf(entry));
      if (isUnfinished(entry)) return;
      ended.abort();
      resolve(entry.state === "done");
    };
    addEventListener("queue-changed", follow, { signal: ended.signal });
    follow();
  });
}

addEventListener("queue-changed", show);
wide.onchange = show;
