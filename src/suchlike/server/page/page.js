// Draws the view that the address names, and keeps trying while the server is away.

import { link, restoreScroll, state } from "./address.js";
import { correctionsView } from "./corrections-view.js";
import * as corrections from "./corrections.js";
import { $, el, empty, heading, present } from "./dom.js";
import { dropRefused } from "./filters.js";
import { healthView } from "./health-view.js";
import { itemView } from "./item-view.js";
import { resultsView } from "./results-view.js";
import { searchView, syncSearchBox } from "./search-view.js";
import { Outage, Refusal, abandon, get, signIn, takeToken } from "./server.js";
import { cartView, customerView, forAnyone, forCustomers, trendingView } from "./shopper-views.js";
import * as storage from "./storage.js";

const SLOW = 3000, PATIENCE = 10_000, MAX_PAUSE = 5000; // in milliseconds

async function reportView() {
  const srcdoc = await get("report", {}, (reply) => reply.text());
  return ["Report", el("h1", { class: "unseen" }, "Report"), el("iframe", { title: "The fit’s report", sandbox: "", srcdoc })];
}

// A view takes { info, now, own, refusals }, and gives its title and then its elements.
const VIEWS = {
  items: { label: "Items", draw: (context) => (context.now.item === null ? searchView : itemView)(context) },
  trending: { label: "Trending", draw: trendingView, exists: (info) => forAnyone(info).length },
  customer: { label: "Customers", draw: customerView, exists: (info) => forCustomers(info).length },
  cart: { label: "Cart", draw: cartView, count: ({ cart }) => cart.length },
  health: { label: "Health", draw: healthView },
  corrections: { label: "Corrections", draw: correctionsView, count: ({ marks, pins, hidden }) => marks.length + pins.length + hidden.length },
  results: { label: "Results", draw: resultsView, exists: (info) => info.has_journal },
  report: { label: "Report", draw: reportView },
};

function navigation(current, { info, own }) {
  return Object.entries(VIEWS).filter(([, { exists }]) => !exists || exists(info)).map(([name, { label, count }]) =>
    el("a", { id: `to-${name}`, href: link({ view: name === "items" ? null : name }), "aria-current": name === current && "page" },
      label, count?.(own) > 0 && [" ", el("span", { class: "count" }, String(count(own)))]));
}

function notify(text) {
  $("#notice").hidden = !text;
  if ($("#notice").textContent !== text) $("#notice").textContent = text;
}

/** Everything that is to be shown. Only an outage makes it fail. */
async function build(now) {
  const name = Object.hasOwn(VIEWS, now.view) ? now.view : "items";
  let links = [];
  try {
    const info = await get("info");
    await storage.open(info);
    await corrections.migrate();
    const context = { info, now, own: corrections.load(), refusals: await dropRefused(now) };
    $("#to-sign-in").hidden = info.has_token;
    document.body.classList.toggle("with-images", info.has_images);
    links = navigation(name, context);
    return [links, ...await VIEWS[name].draw(context)];
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.status === 401) {
      $("#to-sign-in").hidden = false;
      if (!$("#sign-in").open) $("#sign-in").showModal();
    }
    return [links, "", heading("This cannot be shown"), empty(error.message)];
  }
}

/** Where to put the focus back: on the same control, or else on the one that has taken its place. */
function focusFinder() {
  const focused = document.activeElement, controls = () => [...document.querySelectorAll("main :is(a, button, input, select)")];
  const position = controls().indexOf(focused);
  return () => document.getElementById(focused.id) ?? controls()[position];
}

function show(now, [links, title, ...parts]) {
  const main = $("main"), focused = document.activeElement, findFocus = focusFinder();
  const place = JSON.stringify([now.view, now.item, now.user]), hasMoved = place !== main.dataset.place;
  document.title = title ? `${title} · suchlike` : "suchlike";
  $("nav").replaceChildren(...links);
  main.replaceChildren(...present(parts));
  main.dataset.place = place;
  main.ariaBusy = "false";
  restoreScroll(hasMoved ? 0 : scrollY);
  if (!focused.isConnected) ((!hasMoved && findFocus()) || main).focus({ preventScroll: true });
}

let latest = 0;

async function render(attempt = 0) {
  const turn = ++latest, unlessOvertaken = (action) => () => turn === latest && action();
  abandon();
  takeToken();
  syncSearchBox();
  $("main").ariaBusy = "true";
  const now = state(), timers = [
    setTimeout(unlessOvertaken(() => attempt || notify("The server is slow to answer. Still waiting…")), SLOW),
    // Each attempt waits longer, in case the answer really takes that long.
    setTimeout(unlessOvertaken(() => render(attempt + 1)), PATIENCE * Math.min(attempt + 1, 6)),
  ];
  try {
    const built = await build(now);
    if (turn !== latest) return;
    notify("");
    show(now, built);
  } catch (error) {
    if (turn !== latest) return;
    if (!(error instanceof Outage)) {
      notify(`The page has failed: ${error.message}`);
      throw error;
    }
    notify(`${error.message} The page will carry on by itself when it is back. Your corrections are safe.`);
    setTimeout(unlessOvertaken(() => render(attempt + 1)), Math.min(500 * 2 ** attempt, MAX_PAUSE));
  } finally {
    timers.forEach(clearTimeout);
  }
}

$("#to-sign-in").addEventListener("click", () => $("#sign-in").showModal());
$("#sign-in form").addEventListener("submit", (event) => {
  signIn(event.target.token.value);
  render();
});
for (const event of ["hashchange", "refresh", "storage"]) addEventListener(event, () => render());
render();
