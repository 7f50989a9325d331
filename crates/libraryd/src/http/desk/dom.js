// Making and finding elements. Text is only ever put in as text.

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
 */
export function button(text, action, subject) {
  const element = make("button", { type: "button" }, text);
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

/** @param {string} time */
export function day(time) {
  return new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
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
  });
}

/** Puts the cursor where a scanner or the keyboard should type next. */
export function focusMainField() {
  const fields = [...document.querySelectorAll("main input, #print")];
  const first = fields.find((field) => field.getClientRects().length > 0);
  if (first instanceof HTMLElement) first.focus({ preventScroll: true });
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
  form.reset();
  form.ariaBusy = null;
  output.value = "";
  for (const input of form.querySelectorAll("input")) {
    const value = values[input.name];
    if (typeof value === "boolean") input.checked = value;
    else input.value = String(value ?? "");
  }
  dialog.showModal();
  return new Promise((resolve) => {
    // By the time that a slow answer comes, the dialog may be showing something else.
    let showing = true;
    dialog.onclose = () => {
      if (dialog.open) return;
      showing = false;
      resolve(false);
    };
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
      showing = false;
      dialog.close();
      resolve(true);
    };
  });
}

/**
 * Asks before something that cannot be undone.
 * @param {string} question
 * @param {string} yes
 */
export function confirmed(question, yes) {
  byId("question").textContent = question;
  byId("confirm").textContent = yes;
  return ask("confirm-dialog", {}, async () => true);
}
