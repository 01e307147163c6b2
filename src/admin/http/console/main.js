// Logs in, shows the page that the address names, and keeps it fresh.
//
// A page is a list of panels. A panel has a `node` and a `refresh()`, and may have an `isDue()`
// and a `close()`.

import { get, Refusal, setLogin } from "./api.js";
import { browser } from "./browse.js";
import { element } from "./dom.js";
import { duration } from "./format.js";
import { History } from "./history.js";
import { PAGES } from "./pages.js";

const TICK_MS = 1000;
/** A panel rests this many times as long as it took, so a long listing is asked for seldom. */
const REST_FACTOR = 10;

const find = (selector) => document.querySelector(selector);
const history = new History();
let panels = [];
let user = null;
let ticker;

async function refresh(panel) {
  const started = performance.now();
  panel.restsUntil = Infinity;
  try {
    await panel.refresh();
    panel.error.textContent = "";
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // The banner tells of a broker that does not answer.
    panel.error.textContent = error.status || panel.isDue ? error.message : "";
  } finally {
    panel.restsUntil = started + REST_FACTOR * (performance.now() - started);
  }
}

function refreshPanels(isAsked) {
  for (const panel of panels) {
    if (panel.isDue?.() ?? (isAsked || performance.now() >= panel.restsUntil)) refresh(panel);
  }
}

function closePanels() {
  for (const panel of panels) panel.close?.();
  panels = [];
  find("main").replaceChildren();
}

function showPage() {
  if (user === null) return;
  const [name, query] = location.hash.slice(1).split("?");
  const queue = new URLSearchParams(query).get("browse");
  const page = PAGES.find((page) => page.name === name) ?? PAGES[0];
  for (const link of find("nav").children) {
    link.ariaCurrent = link.hash === `#${page.name}` ? "page" : null;
  }
  closePanels();
  const context = { history, redraw: () => refreshPanels(true) };
  panels = queue ? [browser(queue, context.redraw)] : page.panels(context);
  for (const panel of panels) {
    panel.error = element("p", { className: "error", role: "alert" });
    panel.node.append(panel.error);
    find("main").append(panel.node);
  }
  refreshPanels(true);
}

/** Reads the server's counters. A user with no right to them still has the other pages. */
async function readServer() {
  try {
    history.add(await get("server"));
  } catch (error) {
    if (error.status !== 403) throw error;
    history.server = null;
  }
  const { server } = history;
  const place = server ? ` on ${server.name}, up ${duration(server.uptime_ms / 1000)}` : "";
  find("#identity").textContent = `${user}${place}`;
}

async function tick() {
  const own = ticker;
  try {
    await readServer();
    find("#trouble").textContent = "";
    if (!document.hidden) refreshPanels(false);
  } catch (error) {
    find("#trouble").textContent = `${error.message} These figures are not current.`;
  }
  if (own === ticker) ticker = setTimeout(tick, TICK_MS);
}

function showLogin(reason) {
  clearTimeout(ticker);
  [user, ticker, history.server, history.points] = [null, null, null, []];
  setLogin("", "");
  closePanels();
  find("#console").hidden = true;
  find("#login").hidden = false;
  find("#login-error").textContent = reason;
  find("#login").elements.password.focus();
}

async function logIn(event) {
  event.preventDefault();
  const fields = find("#login").elements;
  user = fields.user.value;
  setLogin(user, fields.password.value);
  fields.password.value = "";
  try {
    await readServer();
  } catch (error) {
    return showLogin(error.message);
  }
  find("#login").hidden = true;
  find("#console").hidden = false;
  find("#trouble").textContent = "";
  showPage();
  clearTimeout(ticker);
  ticker = setTimeout(tick, TICK_MS);
}

find("nav").append(...PAGES.map(({ name, title }) => element("a", { href: `#${name}` }, title)));
find("#login").addEventListener("submit", logIn);
find("#log-out").addEventListener("click", () => showLogin(""));
addEventListener("loginrefused", (event) => showLogin(event.detail));
addEventListener("hashchange", showPage);
showLogin("");
