// Making and finding elements. Text is only ever put in as text.

/** @import {Person} from "./api.js" */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {(Node | string | null | false)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * A button that takes no other click until its action has ended.
 * @param {string} text
 * @param {() => unknown} action
 * @param {string} [subject] tells one row's button from the next, for a screen reader
 * @param {string | number} [id] tells it from a button with the same subject
 */
export function button(text, action, subject, id = subject) {
  const element = make("button", { type: "button", name: `${text} ${id}` }, text);
  if (subject) element.ariaLabel = `${text}: ${subject}`;
  element.onclick = () => whileBusy(element, action);
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {() => unknown} action is skipped if the element's last one is still under way
 */
async function whileBusy(element, action) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await action();
  } finally {
    element.ariaBusy = null;
  }
}

/**
 * One line of a list.
 * @param {string} name
 * @param {(Node | string | null | false)[]} details
 * @param {HTMLElement[]} buttons
 */
export function row(name, details, ...buttons) {
  const parts = details.filter(Boolean).map((detail) => make("bdi", {}, detail));
  const text = make(
    "div",
    {},
    make("strong", {}, make("bdi", {}, name)),
    make("small", {}, ...parts),
  );
  return make("li", {}, text, make("menu", {}, ...buttons));
}

/**
 * @param {string} text
 * @param {"good" | "bad"} tone
 */
export function tag(text, tone) {
  return make("span", { className: tone }, text);
}

/**
 * @param {number} number
 * @param {string} one
 */
export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString()} ${number === 1 ? one : many}`;
}

/** @param {string | number} time */
export function day(time) {
  return new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
}

/**
 * The day, and the time too unless the loan lasts to the day's end.
 * @param {string} dueAt
 */
export function dueDay(dueAt) {
  const due = new Date(dueAt);
  if (due.getHours() === 23 && due.getMinutes() === 59) return day(dueAt);
  return due.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** @param {string} date as a date field has it */
export function endOfDay(date) {
  return date ? new Date(`${date}T23:59:59`).toJSON() : undefined;
}

/**
 * What tells a member from a namesake.
 * @param {Person} member
 */
export function particulars({ id, group }) {
  return group ? `${group}, no. ${id}` : `no. ${id}`;
}

/** @param {Person} member */
export function fullName(member) {
  return `${member.name} (${particulars(member)})`;
}

/**
 * The fields that an edit has changed. Sending only those keeps what others have edited meanwhile.
 * @param {Record<string, unknown>} before
 * @param {Record<string, unknown>} after
 */
export function changedFields(before, after) {
  return Object.fromEntries(Object.entries(after).filter(([name, now]) => now !== before[name]));
}

/**
 * @param {string} to
 * @param {object} subject the member or the book to show there
 */
export function openView(to, subject) {
  dispatchEvent(new CustomEvent("open-view", { detail: { to, subject } }));
}

/**
 * Calls `submit` with the field's text at each Enter, unless it is empty.
 * @param {HTMLInputElement} input
 * @param {(text: string) => unknown} submit
 */
export function onEnter(input, submit) {
  input.form?.addEventListener("submit", (event) => {
    event.preventDefault();
    // Some scanners send Enter twice.
    if (input.value.trim()) submit(input.value.trim());
    else input.focus();
  });
}

/** @param {Element} element */
export function isShown(element) {
  return element.getClientRects().length > 0;
}

/** Where a scanner or the keyboard should type next, if the view has such a field. */
export function mainField() {
  return /** @type {HTMLInputElement | undefined} */ (
    [...document.querySelectorAll("main input")].find(isShown)
  );
}

export function focusMainField() {
  const field = mainField();
  if (field) field.focus({ preventScroll: true });
  else /** @type {HTMLElement | null} */ (document.activeElement)?.blur();
}

/**
 * Replaces an element's buttons, and leaves the cursor on the one that stands for the same thing.
 * @param {HTMLElement} element
 * @param {() => void} replace
 */
export function keepingFocus(element, replace) {
  const buttons = () => [...element.querySelectorAll("button")];
  const focused = buttons().find((button) => button === document.activeElement);
  replace();
  if (!focused || focused === document.activeElement) return;
  const same = buttons().find(({ name }) => name === focused.name);
  if (same) same.focus();
  else focusMainField();
}

/**
 * Shows a dialog until it is closed, or `submit` gives true. Says whether it did.
 * @param {string} id
 * @param {Record<string, string | number | boolean | null>} values of its fields, at the start
 * @param {(values: Record<string, string>, say: (text: string) => void) => Promise<boolean>} submit
 * @returns {Promise<boolean>}
 */
export function ask(id, values, submit) {
  const dialog = /** @type {HTMLDialogElement} */ (byId(id));
  const form = /** @type {HTMLFormElement} */ (dialog.querySelector("form"));
  const output = /** @type {HTMLOutputElement} */ (form.querySelector("output"));
  form.ariaBusy = null;
  for (const input of form.querySelectorAll("input")) {
    const value = values[input.name];
    if (typeof value === "boolean") input.checked = value;
    else input.value = String(value ?? "");
  }
  dialog.showModal();
  return new Promise((resolve) => {
    // By the time that a slow answer comes, the dialog may be showing something else.
    let showing = true;
    const end = (/** @type {boolean} */ isDone) => {
      showing = false;
      // No name or token stays behind in it.
      form.reset();
      for (const text of form.querySelectorAll("output, [data-filled]")) text.replaceChildren();
      resolve(isDone);
    };
    dialog.onclose = () => showing && !dialog.open && end(false);
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (form.ariaBusy) return;
      form.ariaBusy = "true";
      const typed = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
      const done = await submit(Object.fromEntries(typed), (text) => {
        if (showing) output.value = text;
      });
      if (!showing) return;
      form.ariaBusy = null;
      if (!done) return;
      dialog.close();
      end(true);
    };
  });
}

/**
 * Asks before something grave.
 * @param {string} question
 * @param {string} yes
 */
export function confirmed(question, yes) {
  byId("question").textContent = question;
  byId("confirm").textContent = yes;
  return ask("confirm-dialog", {}, async () => true);
}
