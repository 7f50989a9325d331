// Finding, adding, editing and erasing members.

import {
  ask,
  button,
  byId,
  changedFields,
  confirmed,
  count,
  fullName,
  inputById,
  onEnter,
  openView,
  particulars,
  row,
  tag,
} from "./dom.js";
import { List } from "./list.js";
import { pages } from "./lookups.js";
import { change } from "./notices.js";
import { forget } from "./queue.js";

/** @import {Member} from "./api.js" */

const input = inputById("members-q");
/** Tells the other tabs of an erasure. */
const erasures = new BroadcastChannel("libraryd-erasures");

/**
 * @param {Member} member
 * @param {HTMLElement[]} buttons
 */
export function memberRow(member, ...buttons) {
  const { name, email, active, maxLoans } = member;
  const limit = maxLoans !== null && `up to ${count(maxLoans, "book")}`;
  return row(
    name,
    [particulars(member), email, limit, !active && tag("may not borrow", "bad")],
    ...buttons,
  );
}

const list = new List(
  "members-list",
  () => ({
    load: pages("members", { q: input.value }),
    row: (/** @type {Member} */ member) =>
      memberRow(
        member,
        button("Loans", () => openView("lend", member), fullName(member)),
        button("Edit", () => edit(member), fullName(member)),
      ),
    noun: "member",
    none: input.value.trim()
      ? "No member has that name."
      : "There are no members yet. Add one, or paste a class list.",
  }),
  input,
);

/** @param {Record<string, string>} typed */
function fields({ name, email, group, maxLoans, active }) {
  const limit = maxLoans ? Number(maxLoans) : null;
  return {
    name,
    email: email || null,
    group: group || null,
    maxLoans: limit,
    active: Boolean(active),
  };
}

function add() {
  byId("member-title").textContent = "Add a member";
  byId("erase-member").hidden = true;
  return ask("member-dialog", { name: input.value, active: true }, (typed, say) => {
    const steps = [{ method: "POST", path: "members", body: fields(typed) }];
    return change(
      { job: "enrol", what: `add ${typed.name}`, done: `Added ${typed.name}`, steps },
      say,
    );
  });
}

/** @param {Member} member */
function edit(member) {
  byId("member-title").textContent = `Edit member no. ${member.id}`;
  byId("erase-member").hidden = false;
  byId("erase-member").onclick = () => erase(member);
  return ask("member-dialog", member, (typed, say) => {
    const body = changedFields(member, fields(typed));
    const steps = [{ method: "PATCH", path: `members/${member.id}`, body }];
    const [what, done] = [`save ${member.name}`, `Saved ${typed.name}`];
    return change({ job: "edit", what, done, member: { ...member, ...body }, steps }, say);
  });
}

/** @param {Member} member */
async function erase(member) {
  /** @type {HTMLDialogElement} */ (byId("member-dialog")).close();
  const effect = "Their past loans stay, without the name. This cannot be undone.";
  if (!(await confirmed(`Erase ${fullName(member)}? ${effect}`, "Erase"))) return;
  const steps = [{ method: "DELETE", path: `members/${member.id}` }];
  await change({ job: "erase", what: `erase ${member.name}`, member, steps });
}

addEventListener("member-erased", (event) => {
  input.value = "";
  erasures.postMessage(/** @type {CustomEvent} */ (event).detail);
});
erasures.onmessage = ({ data }) => {
  forget(data);
  dispatchEvent(new Event("library-changed"));
};

byId("add-member").onclick = add;
onEnter(input, async () => {
  if (await list.show()) byId("members-list").querySelector("button")?.focus();
});

export function showMembers() {
  list.show();
}
