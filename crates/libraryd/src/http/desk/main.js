// Signing in, moving between the views, and the keys that work everywhere.

import { Failure, get, session } from "./api.js";
import { showBooks } from "./books.js";
import { pending, reason, resume } from "./changes.js";
import "./class-list.js";
import { ask, byId, focusMainField } from "./dom.js";
import { serve } from "./lend.js";
import { showOverdue } from "./loans.js";
import { showMembers } from "./members.js";
import { showReturns } from "./take-back.js";

/** @type {Record<string, () => void>} */
const VIEWS = {
  // Always with nobody chosen, so that no book goes to whoever was served last.
  lend: () => serve(null),
  return: showReturns,
  overdue: showOverdue,
  members: showMembers,
  books: showBooks,
};

function route() {
  const wanted = location.hash.slice(1);
  const view = !session.token ? "books" : Object.hasOwn(VIEWS, wanted) ? wanted : "lend";
  document.body.classList.toggle("librarian", session.token !== null);
  for (const id of Object.keys(VIEWS)) byId(id).hidden = id !== view;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${view}` ? "page" : null;
  }
  VIEWS[view]?.();
  focusMainField();
}

/** @param {string} title */
function signIn(title) {
  byId("token-title").textContent = title;
  const closed = new AbortController();
  const given = ask("token-dialog", {}, async ({ token = "" }, say) => {
    try {
      if (/[^!-~]/.test(token) || !token) throw new Failure({ code: "E_UNAUTHORIZED" });
      const onWait = (/** @type {string} */ why) => say(`Not signed in yet: ${why}.`);
      await get("members", { size: 1 }, { token, onWait, signal: closed.signal });
      session.token = token;
      return true;
    } catch (error) {
      const isWrong = error instanceof Failure && error.problem.code === "E_UNAUTHORIZED";
      say(isWrong ? "That is not the server's token." : reason(error));
      return false;
    }
  });
  return given.finally(() => closed.abort());
}

/** @type {Promise<boolean> | null} */
let renewing = null;
session.renew = () => {
  renewing ??= signIn("The token has changed: sign in again to go on").then((given) => {
    renewing = null;
    if (!given) {
      session.token = null;
      route();
    }
    return given;
  });
  return renewing;
};

byId("sign-in").onclick = async () => {
  if (await signIn("Librarian sign-in")) route();
};
byId("sign-out").onclick = () => {
  session.token = null;
  // This also takes every name off the page.
  location.reload();
};
for (const button of document.querySelectorAll("[data-close]")) {
  button.addEventListener("click", () => button.closest("dialog")?.close());
}

addEventListener("hashchange", route);
addEventListener("serve-member", (event) => {
  history.pushState(null, "", "#lend");
  route();
  serve(/** @type {CustomEvent} */ (event).detail);
});
addEventListener("beforeunload", (event) => {
  if (pending().length > 0) event.preventDefault();
});

// By the second half of a double click or tap, another row's button may be under the pointer.
let last = { timeStamp: -Infinity, x: 0, y: 0, label: "" };
addEventListener(
  "click",
  (event) => {
    const { timeStamp, x, y, detail, target } = event;
    const button = target instanceof Element && target.closest("button");
    if (!button || detail === 0) return;
    const label = button.ariaLabel ?? "";
    const isSameAction = label.split(":")[0] === last.label.split(":")[0];
    const isSoon = timeStamp - last.timeStamp < 700 && Math.hypot(x - last.x, y - last.y) < 20;
    if (detail > 1 || (isSoon && label !== last.label && isSameAction)) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      last = { timeStamp, x, y, label };
    }
  },
  { capture: true },
);

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && event.repeat) event.preventDefault();
  if (document.querySelector("dialog[open]") || !(target instanceof HTMLElement)) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;

  if (["ArrowDown", "ArrowUp"].includes(key) && !target.matches("[type=date]")) {
    const all = document.querySelectorAll("main [type=search], main section li button:first-child");
    const stops = [...all].filter((stop) => stop.getClientRects().length > 0);
    const here = stops.indexOf(target.closest("li")?.querySelector("button") ?? target);
    const next = here === -1 ? null : stops[here + (key === "ArrowDown" ? 1 : -1)];
    if (next instanceof HTMLElement) {
      event.preventDefault();
      next.focus();
    }
  } else if (/^\S$/u.test(key) && !target.matches("input")) {
    // A scan goes to the field wherever the cursor is, and its Enter presses no button.
    focusMainField();
    if (document.activeElement instanceof HTMLInputElement) document.activeElement.select();
    else /** @type {HTMLElement | null} */ (document.activeElement)?.blur();
  }
});

route();
resume();
