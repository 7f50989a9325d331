// Adding a whole class from pasted text, after showing how it was understood.

import { pause } from "./api.js";
import { guessColumns, readPupils, readTable, widthOf } from "./class-rows.js";
import { ask, byId, count, inputById, make, particulars, tag } from "./dom.js";
import { pages } from "./lookups.js";
import { enqueue } from "./queue.js";
import { reason } from "./reasons.js";

/**
 * @import {Member, Options} from "./api.js"
 * @import {Columns, Pupil, Table} from "./class-rows.js"
 * @typedef {Pupil & {note?: string, member?: Member}} Checked `member` is who the pupil may be
 */

const [MAX_ROWS, MAX_COLUMNS, MAX_CHARS] = [2_000, 200, 2_000_000];
const TYPING_MS = 200;
/** So much of a name is searched for, since a search takes only so many words. */
const SEARCH_CHARS = 60;
/** So much of a cell is shown as its column's example. */
const EXAMPLE_CHARS = 30;
/** @type {(keyof Columns)[]} */
const ROLES = ["name", "surname", "email", "group"];

const [text, groupName, move] = [
  inputById("class-text"),
  inputById("class-group"),
  inputById("class-move"),
];
const chooser = (/** @type {keyof Columns} */ role) => inputById(`column-${role}`);
/** @type {Table | null} */
let table = null;
/** @type {{pupil: Checked, tick: HTMLInputElement}[]} */
let shown = [];
/**
 * The members who have each name that was looked up.
 * @type {Map<string, Member[]>}
 */
const known = new Map();
let checking = new AbortController();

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
 * @param {string} name
 * @param {Options} options
 */
async function membersCalled(name, options) {
  const key = sameness(name);
  if (!known.has(key)) {
    /** @type {{items: Member[]}} */
    const { items } = await pages("members", { q: [...name].slice(0, SEARCH_CHARS).join("") })(
      Infinity,
      options,
    );
    known.set(
      key,
      items.filter((member) => sameness(member.name) === key),
    );
  }
  return known.get(key) ?? [];
}

/** @type {(a: string | null, b: string | null) => boolean} */
const differ = (a, b) => Boolean(a && b && a.toLowerCase() !== b.toLowerCase());

/**
 * Says who may be a member already, or in the list twice. Another address means another person.
 * @param {Pupil[]} pupils
 * @param {Options} options
 */
async function check(pupils, options) {
  /** @type {Map<string, Pupil[]>} */
  const listed = new Map();
  /** @type {Checked[]} */
  const checked = [];
  for (const pupil of pupils) {
    if (pupil.doubt) {
      checked.push(pupil);
      continue;
    }
    const above = listed.get(sameness(pupil.name)) ?? [];
    listed.set(sameness(pupil.name), [...above, pupil]);
    const namesakes = await membersCalled(pupil.name, options);
    const same = namesakes.filter(({ email }) => !differ(email, pupil.email));
    if (
      above.some(({ email, group }) => !differ(email, pupil.email) && !differ(group, pupil.group))
    ) {
      checked.push({ ...pupil, doubt: "in this list twice" });
    } else if (same.length > 0) {
      const doubt = `a member has this name already: ${same.map(particulars).join("; ")}`;
      checked.push({
        ...pupil,
        doubt,
        member: same.length + above.length === 1 ? same[0] : undefined,
      });
    } else {
      checked.push({
        ...pupil,
        note: namesakes.length + above.length ? "has a namesake" : undefined,
      });
    }
  }
  return checked;
}

/** @param {Pupil} pupil */
const groupOf = (pupil) => pupil.group ?? (groupName.value.trim() || null);

/** The pupils who are ticked, and the members among the others who are in another group. */
function chosen() {
  const added = shown.filter(({ tick }) => tick.checked).map(({ pupil }) => pupil);
  const movable = shown.flatMap(({ pupil, tick }) => {
    const [member, group] = [pupil.member, groupOf(pupil)];
    return member && group && group !== member.group && !tick.checked ? { ...member, group } : [];
  });
  return { added, movable, moved: move.checked ? movable : [] };
}

function showCount() {
  const { added, movable, moved } = chosen();
  byId("class-move-label").hidden = movable.length === 0;
  byId("class-move-text").textContent =
    `Move the ${count(movable.length, "member")} already here to this group`;
  byId("class-add").textContent =
    `Add ${count(added.length, "member")}${moved.length ? `, move ${moved.length}` : ""}`;
  byId("class-add").toggleAttribute("disabled", added.length + moved.length === 0);
}

/** @param {string} status */
function showStatus(status) {
  shown = [];
  byId("class-preview").replaceChildren(make("p", { className: "status" }, status));
  showCount();
}

/** @param {Checked[]} pupils */
function showPupils(pupils) {
  shown = pupils.map((pupil) => {
    const state = { checked: !pupil.doubt, disabled: !pupil.name };
    return { pupil, tick: make("input", { type: "checkbox", ...state, onchange: showCount }) };
  });
  /** @type {(title: string, rows: typeof shown) => HTMLElement[]} */
  const part = (title, rows) => {
    const labels = rows.map(({ pupil: { name, text, email, group, doubt, note }, tick }) => {
      const details = [email, group, note].filter(Boolean).join(" · ");
      const small = make("small", {}, name && details, " ", doubt && tag(doubt, "bad"));
      return make("label", { className: "check" }, tick, make("bdi", {}, name || text), small);
    });
    return rows.length ? [make("h3", {}, `${title} (${rows.length})`), ...labels] : [];
  };
  byId("class-preview").replaceChildren(
    ...part(
      "Skipped, unless you tick them",
      shown.filter(({ pupil }) => pupil.doubt),
    ),
    ...part(
      "To be added",
      shown.filter(({ pupil }) => !pupil.doubt),
    ),
  );
  showCount();
}

async function preview() {
  checking.abort();
  const { signal } = (checking = new AbortController());
  if (!table) return;
  const columns = Object.fromEntries(ROLES.map((role) => [role, Number(chooser(role).value)]));
  const pupils = readPupils(table, /** @type {Columns} */ (columns));
  showStatus("Checking who is a member already…");
  try {
    const onWait = (/** @type {string} */ why) => showStatus(`Not checked yet: ${why}.`);
    const checked = await check(pupils, { signal, onWait });
    if (!signal.aborted) showPupils(checked);
  } catch (error) {
    if (!signal.aborted) showStatus(`Could not check the list. ${reason(error)}`);
  }
}

/** @param {Table} table */
function offerColumns(table) {
  const guess = guessColumns(table);
  const width = widthOf(table.rows);
  const example = table.rows[table.header] ?? table.rows.find((row) => row.length === width) ?? [];
  for (const role of ROLES) {
    const options = Array.from({ length: width }, (_, at) =>
      make(
        "option",
        { value: String(at) },
        `${at + 1}: ${example[at]?.slice(0, EXAMPLE_CHARS) ?? ""}`,
      ),
    );
    chooser(role).replaceChildren(make("option", { value: "-1" }, "None"), ...options);
    chooser(role).value = String(guess[role]);
  }
}

async function readText() {
  checking.abort();
  const { signal } = (checking = new AbortController());
  table = null;
  showStatus("");
  await pause(TYPING_MS, signal);
  if (signal.aborted) return;
  try {
    const read = text.value.length <= MAX_CHARS && readTable(text.value);
    if (!read || read.rows.length > MAX_ROWS || widthOf(read.rows) > MAX_COLUMNS) {
      const limits = [
        count(MAX_ROWS, "row"),
        count(MAX_COLUMNS, "column"),
        count(MAX_CHARS, "character"),
      ];
      showStatus(`That is too much. Paste at most ${limits.join(", ")}.`);
    } else if (read.rows.length > 0) {
      offerColumns((table = read));
    }
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    showStatus(error.message);
  }
  byId("class-columns").hidden = !table;
  preview();
}

/** The queue carries on from here, and says who is missing if it is cut short. */
async function addAll() {
  const { added, moved } = chosen();
  const enrol = (/** @type {Pupil} */ pupil) => {
    const { name, email } = pupil;
    return { name, method: "POST", path: "members", body: { name, email, group: groupOf(pupil) } };
  };
  const regroup = (/** @type {Member} */ { id, name, group }) => ({
    name,
    method: "PATCH",
    path: `members/${id}`,
    body: { group },
  });
  const members = count(added.length, "member");
  const done = `Added ${members}${moved.length ? `, and moved ${moved.length}` : ""}`;
  enqueue({
    job: "class",
    what: `add a class of ${members}`,
    done,
    steps: [...added.map(enrol), ...moved.map(regroup)],
  });
  return true;
}

text.oninput = readText;
groupName.oninput = move.onchange = showCount;
for (const role of ROLES) chooser(role).onchange = preview;
byId("add-class").onclick = async () => {
  await ask("class-dialog", {}, addAll);
  known.clear();
  for (const role of ROLES) chooser(role).replaceChildren();
  readText();
};
