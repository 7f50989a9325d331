// Signing out of every page of the service at once. The server adds this script to the live page
// and the API's page as well.
//
// Each sign-out leaves a new mark in the storage that all tabs share. A page or a tab that began
// under another mark forgets what it holds: at once, or when Back or the browser revives it.

const MARK_KEY = "signed-out";
const mark = () => localStorage.getItem(MARK_KEY) ?? "";
const markAtLoad = mark();

/** Whether the librarian has signed out since this page was loaded. */
export function hasSignedOut() {
  return mark() !== markAtLoad;
}

export function signOut() {
  const stored = Object.keys(localStorage).filter((key) => key.startsWith("libraryd-"));
  for (const key of stored) localStorage.removeItem(key);
  localStorage.setItem(MARK_KEY, String(Math.random()));
  forget();
}

function forget() {
  if ((sessionStorage.getItem(MARK_KEY) ?? mark()) !== mark()) sessionStorage.clear();
  sessionStorage.setItem(MARK_KEY, mark());
  if (hasSignedOut()) startAnew();
}

/** Empties the page first, since loading it again can be slow, or fail. */
export function startAnew() {
  document.body.replaceChildren();
  location.reload();
}

forget();
addEventListener("pageshow", forget);
addEventListener("storage", ({ key }) => key === MARK_KEY && forget());
