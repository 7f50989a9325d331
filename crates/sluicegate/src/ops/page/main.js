// Polls the service, and says so when that fails.

/** @import { Pool, Report } from "./api.js" */
import { Refusal, fetchApp, fetchReport, forgetToken, useToken } from "./api.js";
import { fill, find, html } from "./dom.js";
import { clock } from "./format.js";
import { PoolCard, STATE_NAMES } from "./pool.js";

const POLL_MS = 1000;

const page = find(document, "#page", HTMLElement);
const overview = find(page, "#overview", HTMLElement);
const contact = find(page, "#contact", HTMLElement);
const banner = find(page, "#alert", HTMLElement);
const login = find(page, "#login", HTMLFormElement);
const main = find(page, "#pools", HTMLElement);

/** @type {PoolCard[]} */
let cards = [];
/** Which run of the service the cards show. */
let started = 0;
/** @type {number | null} */
let lastHeard = null;
/** Whether the token was typed just now, and the service has yet to accept it. */
let isNewToken = false;

await Promise.allSettled([loadStyle(), loadApp()]);
find(page, "#host", HTMLElement).append(location.host);
page.hidden = false;
const redraw = () => cards.forEach((card) => card.draw());
addEventListener("resize", redraw);
find(page, "#range", HTMLElement).addEventListener("change", redraw);

for (;;) {
  try {
    const after = cards.length > 0 ? Math.min(...cards.map((card) => card.latest)) : 0;
    const askedAt = performance.now();
    show(await fetchReport(after), askedAt);
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) {
      await askForToken();
      continue;
    }
    showLoss(error);
  }
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}

/** The markup cannot link it, as it does not know where it is mounted. */
function loadStyle() {
  const link = html("link", "");
  link.rel = "stylesheet";
  link.href = new URL("style.css", import.meta.url).href;
  return new Promise((resolve) => {
    link.onload = link.onerror = resolve;
    document.head.append(link);
  });
}

async function loadApp() {
  const { links, tokenHint } = await fetchApp();
  const anchors = links.map(({ text, url }) => Object.assign(html("a", "", text), { href: url }));
  fill(find(page, "#links", HTMLElement), anchors);
  if (tokenHint !== null) fill(find(page, "#hint", HTMLElement), [tokenHint]);
}

/**
 * @param {Report} report
 * @param {number} askedAt
 */
function show({ started: run, pools }, askedAt) {
  // Cards outlive a restart if they can, and with them the reader's focus and place.
  if (pools.length !== cards.length || pools.some(({ name }, at) => name !== cards[at]?.name)) {
    cards = pools.map((pool, index) => new PoolCard(pool, `pool-${index}`));
    main.replaceChildren(...cards.map((card) => card.element));
    overview.replaceChildren(...(cards.length > 1 ? cards.map((card) => card.link) : []));
  }
  if (run !== started) cards.forEach((card) => card.forgetHistory());
  started = run;
  lastHeard = Date.now();
  setContact("live", "Live", titleFor(pools));
  pools.forEach((pool, index) => cards[index]?.show(pool, askedAt));
  if (isNewToken) main.focus({ preventScroll: true });
  isNewToken = false;
}

/** @param {unknown} error */
function showLoss(error) {
  const cause = error instanceof Refusal ? error.message : "no answer";
  const since = lastHeard === null ? "" : ` What you see is from ${clock(lastHeard)}.`;
  setContact("lost", "No contact", "No contact");
  fill(banner, [`No contact with the service (${cause}).${since} Trying again every second.`]);
  for (const card of cards) card.showState("unknown");
}

async function askForToken() {
  setContact("locked", "Locked", "Token needed");
  login.reset();
  const hadToken = forgetToken();
  const output = find(login, "output", HTMLOutputElement);
  output.className = isNewToken ? "failed" : "";
  if (isNewToken) output.value = "The service refused that token.";
  else if (hadToken) output.value = "The token has changed, perhaps because the service restarted.";
  const input = find(login, "input", HTMLInputElement);
  input.focus();
  await new Promise((resolve) => {
    login.onsubmit = (event) => resolve(event.preventDefault());
  });
  useToken(input.value);
  isNewToken = true;
}

/**
 * @param {"live" | "lost" | "locked"} state
 * @param {string} word
 * @param {string} title
 */
function setContact(state, word, title) {
  contact.className = state;
  fill(contact, [word]);
  page.classList.toggle("lost", state === "lost");
  banner.hidden = state !== "lost";
  page.classList.toggle("locked", state === "locked");
  login.hidden = state !== "locked";
  document.title = `${title} · ${location.host}`;
}

/**
 * The worst news, so that it shows in a tab.
 *
 * @param {Pool[]} pools
 */
function titleFor(pools) {
  const [worst] = ["stuck", "failing", "overloaded", "strained"].flatMap((state) =>
    pools.filter((pool) => pool.state === state),
  );
  return worst ? `${STATE_NAMES[worst.state]}: ${worst.name}` : "Pools";
}
