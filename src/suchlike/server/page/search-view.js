// The search box, and its results. With no text, they are the most popular items.

import { amend, link, refresh, state } from "./address.js";
import { cards } from "./cards.js";
import { $, debounced, el, empty, heading, isolated } from "./dom.js";
import { get, getLasting } from "./server.js";
import { counted, number } from "./words.js";

const STEP = 24, MAX = 1000;

export async function searchView(context) {
  const q = context.now.q?.trim(), n = Math.min(Number(context.now.n) || STEP, MAX);
  const { results, total, exact } = await get("search", { q, n });
  const quoted = ["“", isolated(q), "”"];
  const count = results.length < total ? `${number(results.length)} of ${counted(total, "item")}` : counted(total, "item");
  const showMore = () => { amend({ n: n + 2 * STEP }); refresh(); };
  if (!total) return [q, heading(["No title has ", quoted]), empty("Try fewer words, or an id.")];
  return [q,
    heading(q ? [exact ? "Matches for " : "The nearest to ", quoted] : "Pick an item to see its shelves", count),
    cards(results, context, "found"),
    results.length < Math.min(total, MAX) && el("button", { id: "more", class: "more", click: showMore }, "Show more")];
}

const form = $("#search"), draw = debounced(refresh);

form.addEventListener("input", () => {
  // One entry in the history for a search, not one for each letter.
  const { view, item } = state();
  if (view === null && item === null) amend({ q: form.q.value, n: null });
  else history.pushState(null, "", link({ q: form.q.value }));
  draw();
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const from = location.hash;
  const { results: [first] } = await getLasting("search", { q: form.q.value, n: 1 }).catch(() => ({ results: [] }));
  if (location.hash !== from) return; // the person has moved on
  draw.cancel();
  if (!first) return refresh(); // which says why
  $("main").focus();
  location.hash = link({ item: first.id });
});

/** Shows the address's search text. Each letter changes the address, so no typing is lost. */
export function syncSearchBox() {
  const q = state().q ?? "";
  if (form.q.value !== q) form.q.value = q;
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  form.q.select();
  form.q.focus();
});
