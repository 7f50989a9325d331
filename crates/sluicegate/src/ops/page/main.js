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

await Promise.allSettled([loadStyle(), loadApp()]);
find(page, "#host", HTMLElement).append(location.host);
page.hidden = false;
const redraw = () => cards.forEach((card) => card.draw());
addEventListener("resize", redraw);
find(page, "#range", HTMLElement).addEventListener("change", redraw);

for (;;) {
  try {
    const after = cards.length > 0 ? Math.min(...cards.map((card) => card.latest)) : 0;
    show(await fetchReport(after));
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

/** @param {Report} report */
function show({ started: run, pools }) {
  if (run !== started) {
    started = run;
    cards = pools.map((pool, index) => new PoolCard(pool.name, `pool-${index}`));
    main.replaceChildren(...cards.map((card) => card.element));
  }
  lastHeard = Date.now();
  setContact("live", "Live", titleFor(pools));
  pools.forEach((pool, index) => cards[index]?.show(pool));
  fill(overview, pools.length > 1 ? pools.map(overviewLink) : []);
}

/** @param {unknown} error */
function showLoss(error) {
  const cause = error instanceof Refusal ? error.message : "no answer";
  const since = lastHeard === null ? "" : ` What you see is from ${clock(lastHeard)}.`;
  setContact("lost", "No contact", "No contact");
  fill(banner, [`No contact with the service (${cause}).${since} Trying again every second.`]);
  fill(overview, []);
  for (const card of cards) card.doubt();
}

async function askForToken() {
  setContact("locked", "Locked", "Token needed");
  fill(overview, []);
  login.reset();
  const wasWrong = forgetToken();
  find(login, "output", HTMLOutputElement).value = wasWrong
    ? "The service refused that token."
    : "";
  const input = find(login, "input", HTMLInputElement);
  input.focus();
  await new Promise((resolve) => {
    login.onsubmit = (event) => resolve(event.preventDefault());
  });
  useToken(input.value);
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
  const [worst] = ["stuck", "overloaded", "strained"].flatMap((state) =>
    pools.filter((pool) => pool.state === state),
  );
  return worst ? `${STATE_NAMES[worst.state]}: ${worst.name}` : "Pools";
}

/**
 * @param {Pool} pool
 * @param {number} index
 */
function overviewLink({ name, state }, index) {
  const link = html("a", "", name, html("b", "", STATE_NAMES[state]));
  link.href = `#pool-${index}`;
  link.dataset.state = state;
  return link;
}
