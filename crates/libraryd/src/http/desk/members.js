// Finding, adding, editing and erasing members.

import { change, changedFields } from "./changes.js";
import { ask, button, byId, confirmed, inputById, onEnter, row, tag } from "./dom.js";
import { List, pages } from "./list.js";

/** @import {Member} from "./api.js" */

const input = inputById("members-q");

/**
 * @param {Member} member
 * @param {HTMLElement[]} buttons
 */
export function memberRow({ id, name, email, active }, ...buttons) {
  return row(name, [`no. ${id}`, email, !active && tag("may not borrow", "bad")], ...buttons);
}

const list = new List(
  "members-list",
  () => ({
    load: pages("members", { q: input.value }),
    row: (/** @type {Member} */ member) =>
      memberRow(
        member,
        button(
          "Loans",
          () => dispatchEvent(new CustomEvent("serve-member", { detail: member })),
          member.name,
        ),
        button("Edit", () => edit(member), member.name),
      ),
    noun: "member",
    none: input.value.trim()
      ? "No member has that name."
      : "There are no members yet. Add one, or paste a class list.",
  }),
  input,
);

/** @param {Record<string, string>} typed */
function fields({ name, email, active }) {
  return { name, email: email || null, active: Boolean(active) };
}

/**
 * @param {{name?: string, email: string | null}} body
 * @param {(text: string) => void} [say]
 */
export function enrol(body, say) {
  const [what, done] = [`add ${body.name}`, `Added ${body.name}`];
  return change({ method: "POST", path: "members", body, what, done }, say);
}

function add() {
  byId("member-title").textContent = "Add a member";
  byId("erase-member").hidden = true;
  const start = { name: input.value, active: true };
  return ask("member-dialog", start, (typed, say) => enrol(fields(typed), say));
}

/** @param {Member} member */
function edit(member) {
  const [path, name] = [`members/${member.id}`, member.name];
  byId("member-title").textContent = "Edit the member";
  byId("erase-member").hidden = false;
  byId("erase-member").onclick = async () => {
    /** @type {HTMLDialogElement} */ (byId("member-dialog")).close();
    const effect = "Their past loans stay, without the name. This cannot be undone.";
    if (await confirmed(`Erase ${name}? ${effect}`, "Erase")) {
      await change({ method: "DELETE", path, what: `erase ${name}`, done: `Erased ${name}` });
    }
  };
  return ask("member-dialog", member, (typed, say) => {
    const body = changedFields(member, fields(typed));
    const done = `Saved ${typed.name}`;
    return change({ method: "PATCH", path, body, what: `save ${name}`, done }, say);
  });
}

byId("add-member").onclick = add;
onEnter(input, () => list.choose({ alwaysAsk: true }));

export function showMembers() {
  list.show();
}
