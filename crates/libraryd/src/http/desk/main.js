// Signing in, and moving between the views.

import { Failure, get, session } from "./api.js";
import { fillIsbn, searchFor, showBookLoans, showBooks } from "./books.js";
import "./class-list.js";
import { ask, byId, confirmed, count, focusMainField, inputById } from "./dom.js";
import "./keys.js";
import { lend, serve } from "./lend.js";
import { showMembers } from "./members.js";
import { showOverdue } from "./overdue.js";
import { enqueue, resume } from "./queue.js";
import { reason } from "./reasons.js";
import { signOut, startAnew } from "./sign-out.js";
import { countUnfinished } from "./storage.js";
import { showReturns, takeBackText } from "./take-back.js";

/** @type {Record<string, {show: (subject?: any) => void, scan?: (code: string) => void}>} */
const VIEWS = {
  // With nobody chosen unless one is given, so that no book goes to whoever was served last.
  lend: { show: serve, scan: lend },
  return: { show: showReturns, scan: takeBackText },
  overdue: { show: showOverdue },
  members: { show: showMembers },
  books: { show: showBooks, scan: searchFor },
  "book-loans": { show: showBookLoans },
};

let view = "books";

/** @param {unknown} [subject] the member or the book to show */
function route(subject) {
  const wanted = location.hash.slice(1);
  view = !session.token ? "books" : Object.hasOwn(VIEWS, wanted) ? wanted : "lend";
  if (view === "book-loans" && !subject) view = "books";
  document.body.classList.toggle("librarian", session.token !== null);
  for (const id of Object.keys(VIEWS)) byId(id).hidden = id !== view;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${view}` ? "page" : null;
  }
  dispatchEvent(new Event("view-changed"));
  VIEWS[view]?.show(subject);
  focusMainField();
}

/**
 * @param {string} to
 * @param {unknown} [subject]
 */
function open(to, subject) {
  if (location.hash !== `#${to}`) history.pushState(null, "", `#${to}`);
  route(subject);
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
      inputById("token").select();
      return false;
    }
  });
  return given.finally(() => closed.abort());
}

// No dialog opens by itself, since it would take the cursor from the scanner.
addEventListener("token-refused", () => (byId("token-changed").hidden = false));
addEventListener("token-accepted", () => (byId("token-changed").hidden = true));
byId("sign-in-again").onclick = async () => {
  if (await signIn("Sign in again")) focusMainField();
};
byId("sign-in").onclick = async () => {
  if (!(await signIn("Librarian sign-in"))) return;
  route();
  resume();
};
byId("sign-out").onclick = async () => {
  const unfinished = countUnfinished();
  const what = count(unfinished, "scan or change", "scans or changes");
  const question = `Signing out now drops ${what} that this browser has yet to finish.`;
  if (!unfinished || (await confirmed(question, "Sign out anyway"))) signOut();
};
for (const button of document.querySelectorAll("[data-close]")) {
  button.addEventListener("click", () => button.closest("dialog")?.close());
}

// At once, and not at `hashchange`, by when a scan may have gone to the last view.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    open(link.getAttribute("href")?.slice(1) ?? "");
  });
}
addEventListener("hashchange", () => route());
addEventListener("open-view", (event) => {
  const { to, subject } = /** @type {CustomEvent} */ (event).detail;
  open(to, subject);
});
addEventListener("scan", (event) => {
  const text = /** @type {CustomEvent<string>} */ (event).detail;
  if (fillIsbn(text)) return;
  const scan = VIEWS[view]?.scan;
  if (scan) scan(text);
  else enqueue({ job: "none", text, what: `lend or take back “${text}”` });
});
// A page that Back has revived has handed its queue over.
addEventListener("pageshow", ({ persisted }) => persisted && startAnew());

route();
if (session.token) resume();
