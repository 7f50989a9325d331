// The keys and clicks that work everywhere, and telling a scanner's keys from a person's.

import { SCANNED_ISBN } from "./codes.js";
import { focusMainField, isShown, mainField } from "./dom.js";

/** A scanner's second Enter comes sooner than this after its first. */
const SECOND_ENTER_MS = 100;
/** A second click this soon, and this near, is the second half of a double click. */
const [DOUBLE_CLICK_MS, DOUBLE_CLICK_PX] = [700, 20];

/**
 * The characters that have been typed in a row into one element, each with the value that the
 * element had before it.
 * @type {{key: string, before: string}[]}
 */
let typed = [];
/** @type {HTMLInputElement | null} */
let typedInto = null;
let scannedAt = -Infinity;

/** Where a barcode starts among the characters that were just typed, or -1. */
function codeStart() {
  const text = typed.map(({ key }) => key).join("");
  const isbn = text.search(SCANNED_ISBN);
  if (isbn !== -1) return isbn;
  // Nobody types nine digits into a date, or at a button. A text may end in any number.
  if (
    !typedInto?.matches("textarea, [type=text], [type=search], [type=password], input:not([type])")
  ) {
    return text.search(/(#\d+|\d{9,}x?)$/i);
  }
  // A longer number may be the token.
  const whole = typedInto.type === "password" ? /^(#\d+|\d{9,15})$/ : /^(#\d+|\d{9,}x?)$/i;
  return typed[0]?.before ? -1 : text.search(whole);
}

/**
 * A scan counts wherever the cursor is. What it has typed into a field is taken out again, and its
 * Enter presses no button.
 * @param {KeyboardEvent} event
 */
function onEnter(event) {
  const start = codeStart();
  const code = start === -1 ? [] : typed.slice(start);
  typed = [];
  if (code[0] || event.repeat || event.timeStamp - scannedAt < SECOND_ENTER_MS)
    event.preventDefault();
  if (!code[0] || !typedInto) return;
  scannedAt = event.timeStamp;
  if (typedInto.matches("input, textarea, select")) {
    // In the main field, a scan replaces half a title or name.
    typedInto.value = typedInto === mainField() ? "" : code[0].before;
    typedInto.dispatchEvent(new Event("input"));
  }
  dispatchEvent(new CustomEvent("scan", { detail: code.map(({ key }) => key).join("") }));
}

/** @param {string} key */
function onCharacter(key) {
  if (key !== " " && !document.querySelector("dialog[open], input:focus")) {
    /** @type {HTMLElement | null} */ (document.activeElement)?.blur();
    focusMainField();
    mainField()?.select();
  }
  const element = /** @type {HTMLInputElement} */ (document.activeElement);
  if (element !== typedInto) typed = [];
  typedInto = element;
  typed.push({ key, before: element.value });
}

/**
 * Moves between the field and the rows of its list. After an Enter they are its question's choices,
 * and never the rows of some other list, even while the question has yet to come.
 * @param {KeyboardEvent} event
 */
function onArrow(event) {
  const { key, target } = event;
  if (!(target instanceof HTMLElement) || target.matches("dialog *, [type=date]")) return;
  const isAsking = document.querySelector("#notices :is(.asking, .waiting)") && !mainField()?.value;
  const inRow = target.closest("section li")?.querySelector("button");
  const others =
    isAsking && !inRow ? "#notices .asking button" : "main section li button:first-child";
  const stops = [mainField(), ...document.querySelectorAll(others)].filter(
    (stop) => stop && isShown(stop),
  );
  const here = stops.indexOf(inRow ?? target);
  const next = here === -1 ? null : stops[here + (key === "ArrowDown" ? 1 : -1)];
  if (next instanceof HTMLElement) {
    event.preventDefault();
    next.focus();
  }
}

addEventListener(
  "keydown",
  (event) => {
    // A browser that fills in a form sends events that have no key.
    const { key = "", ctrlKey, metaKey, altKey } = event;
    if (["", "Shift", "AltGraph", "CapsLock"].includes(key)) return;
    const isShortcut = (ctrlKey || metaKey || altKey) && !event.getModifierState("AltGraph");
    if (key === "Enter") return onEnter(event);
    scannedAt = -Infinity;
    if (key.length === 1 && !isShortcut) return onCharacter(key);
    typed = [];
    if (["ArrowDown", "ArrowUp"].includes(key) && !isShortcut) onArrow(event);
  },
  { capture: true },
);

// By the second half of a double click or tap, another row's button may be under the pointer.
let last = { timeStamp: -Infinity, x: 0, y: 0, label: "" };
addEventListener(
  "click",
  (event) => {
    typed = [];
    const { timeStamp, x, y, detail, target } = event;
    const button = target instanceof Element && target.closest("button");
    if (!button || detail === 0) return;
    const label = button.ariaLabel ?? "";
    const isSameAction = label.split(":")[0] === last.label.split(":")[0];
    const isSoon = timeStamp - last.timeStamp < DOUBLE_CLICK_MS;
    const isNear = Math.hypot(x - last.x, y - last.y) < DOUBLE_CLICK_PX;
    if (detail > 1 || (isSoon && isNear && label !== last.label && isSameAction)) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      last = { timeStamp, x, y, label };
    }
  },
  { capture: true },
);
