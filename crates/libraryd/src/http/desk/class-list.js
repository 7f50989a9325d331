// Adding a whole class from pasted text, after showing how it was understood.

import { get, pause } from "./api.js";
import { Notice, reason } from "./changes.js";
import { ask, byId, count, inputById, make, tag } from "./dom.js";
import { enrol } from "./members.js";

/**
 * @import {Member, Options} from "./api.js"
 * @typedef {{name: string, email: string | null, isUnclear: boolean}} Person
 */

const MAX_LINES = 2_000;
const EMAIL = /[^\s<>(),;"]+@[^\s<>(),;"]+/;
/** Column names, without their spaces and punctuation, in the order in which they make a name. */
const NAME_COLUMNS = [
  /^(pupil|student|child|member|legal)?s?(firstname|givenname|forename|first|vorname|prénom)s?$/,
  /^((pupil|student|child|member|full)s?(name)?|name|nom|姓名)$/,
  /^(pupil|student|child|member|legal)?s?(lastname|familyname|surname|last|nachname)$/,
];

const text = inputById("class-text");
const dialog = /** @type {HTMLDialogElement} */ (byId("class-dialog"));
/** @type {{person: Person, tick: HTMLInputElement}[]} */
let people = [];
let checking = new AbortController();

/**
 * @param {string} line
 * @param {string} separator
 */
function cells(line, separator) {
  const outsideQuotes = new RegExp(`${separator}(?=(?:[^"]*"[^"]*")*[^"]*$)`);
  const unquoted = (/** @type {string} */ cell) => cell.trim().replace(/^"(.*)"$/, "$1");
  return line.split(outsideQuotes).map(unquoted);
}

/**
 * The columns that hold the name, if these cells are a header.
 * @param {string[]} header
 */
function nameColumns(header) {
  const keys = header.map((cell) => cell.toLowerCase().replace(/\P{L}/gu, ""));
  const [first, whole, last] = NAME_COLUMNS.map((name) => keys.findIndex((key) => name.test(key)));
  const columns = first !== -1 && last !== -1 ? [first, last] : [first, whole, last];
  return columns.filter((column) => column !== -1).map(Number);
}

/**
 * Without a header, every cell is part of the name, except an address or one with a digit, such as a
 * class or a date.
 * @param {string[]} lines
 * @returns {Person[]}
 */
function read(lines) {
  const separator = ["\t", ";"].find((mark) => lines.some((line) => line.includes(mark))) ?? ",";
  const rows = lines.map((line) => cells(line.slice(0, 2_000), separator));
  const header = rows.slice(0, 5).findIndex((row) => nameColumns(row).length > 0);
  const columns = nameColumns(rows[header] ?? []);
  return rows.slice(header + 1).map((row) => {
    const chosen = header === -1 ? row : columns.map((column) => row[column] ?? "");
    const bare = chosen.map((cell) =>
      cell
        .replace(EMAIL, "")
        .replace(/<>|\(\)|^\d+[.)]\s/g, "")
        .trim(),
    );
    const parts = bare.filter((cell) => cell && (header !== -1 || !/\d/.test(cell)));
    const name = parts.join(header === -1 && separator === "," ? ", " : " ");
    const isUnclear = header === -1 && (parts.length > 2 || row.join().split("@").length > 2);
    const email = row.join(" ").match(EMAIL)?.[0] ?? null;
    // A line is never dropped unseen: the preview shows what it could not read.
    return {
      name: name || (bare.find(Boolean) ?? email ?? row.join(" ").trim()),
      email,
      isUnclear,
    };
  });
}

/**
 * Equal for `Lind, Ann` and `ann lind`.
 * @param {string} name
 */
function sameness(name) {
  return name
    .normalize()
    .toLowerCase()
    .split(/[\s,]+/)
    .sort()
    .join(" ");
}

/**
 * @param {Person} person
 * @param {Options} options
 */
async function isMember({ name }, options) {
  /** @type {{items: Member[]}} */
  const { items } = await get("members", { q: name.slice(0, 60), size: 100 }, options);
  return items.some((member) => sameness(member.name) === sameness(name));
}

/** @param {string} status */
function showStatus(status) {
  people = [];
  byId("class-preview").replaceChildren(make("p", { className: "status" }, status));
  showCount();
}

function showCount() {
  const ticked = people.filter(({ tick }) => tick.checked).length;
  byId("class-add").textContent = `Add ${count(ticked, "member")}`;
  byId("class-add").toggleAttribute("disabled", ticked === 0);
}

async function preview() {
  checking.abort();
  const { signal } = (checking = new AbortController());
  const lines = text.value.split("\n").filter((line) => /[\p{L}\d]/u.test(line));
  if (lines.length > MAX_LINES)
    return showStatus(`Paste at most ${count(MAX_LINES, "line")} at a time.`);
  showStatus(lines.length ? "Checking who is a member already…" : "");
  await pause(200, signal);
  /** @type {typeof people} */
  const found = [];
  /** @type {HTMLElement[]} */
  const labels = [];
  const seen = new Set();
  try {
    for (const person of read(lines)) {
      const options = {
        signal,
        onWait: (/** @type {string} */ why) => showStatus(`Not checked yet: ${why}.`),
      };
      let doubt = seen.has(sameness(person.name)) && "in this list twice";
      seen.add(sameness(person.name));
      if (/[\d@]/.test(person.name)) doubt = "may not be a name";
      else if (person.isUnclear) doubt = "may be more than one name";
      else if (await isMember(person, options)) doubt = "a member has this name already";
      const tick = make("input", { type: "checkbox", checked: !doubt, onchange: showCount });
      const details = make(
        "small",
        {},
        person.email && `${person.email} `,
        doubt && tag(doubt, "bad"),
      );
      labels.push(
        make("label", { className: "check" }, tick, make("bdi", {}, person.name), details),
      );
      found.push({ person, tick });
    }
  } catch (error) {
    if (!signal.aborted) showStatus(`Could not check the list. ${reason(error)}`);
    return;
  }
  if (signal.aborted) return;
  people = found;
  byId("class-preview").replaceChildren(...labels);
  showCount();
}

/**
 * Adds those who are ticked, one after another, and stops at a failure or when the dialog is closed.
 * @param {(text: string) => void} say
 */
async function addAll(say) {
  const [shown, ticked] = [people, people.filter(({ tick }) => tick.checked)];
  let added = 0;
  for (const { person, tick } of ticked) {
    if (
      !dialog.open ||
      people !== shown ||
      !(await enrol({ name: person.name, email: person.email }, say))
    )
      break;
    added++;
    tick.checked = false;
    tick.disabled = true;
    showCount();
  }
  const notice = new Notice("");
  if (added === ticked.length) notice.done(`Added ${count(added, "member")}.`);
  else notice.failed(`Stopped after adding ${added} of ${count(ticked.length, "member")}.`);
  return added === ticked.length;
}

text.oninput = preview;
byId("add-class").onclick = () => {
  checking.abort();
  showStatus("");
  ask("class-dialog", {}, (_, say) => addAll(say));
};
