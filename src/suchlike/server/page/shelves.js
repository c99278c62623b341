// Any of the model's shelves: how to ask for it, and how to draw it.

import { amend, refresh, state } from "./address.js";
import { cards, customerLinks, hideButton, shelfButtons } from "./cards.js";
import { onShelf } from "./corrections.js";
import { $, el, empty, isolated, showDialog } from "./dom.js";
import { post, refused, withCards } from "./server.js";
import { capitalized, nameOf, percent, shelfName, signalName } from "./words.js";

const FIRST = 6, MORE = 12;

/** The shelves that a site would show, and that `test` accepts, in the order of their declarations. */
export const shelvesWhere = ({ available }, test) => available.filter((shelf) => shelf.what && test(shelf));

/**
 * Asks for a shelf under the view's filters and the person's corrections.
 * `inputs` may hold more than the shelf takes. `about` is the item whose marks and pins apply.
 */
export async function load(shelf, inputs, { own, now }, { place = shelf.name, about, length = FIRST, title, note } = {}) {
  const n = length + MORE * now.more.filter((each) => each === place).length;
  const query = Object.fromEntries(Object.entries(inputs).filter(([name]) => shelf.inputs.includes(name)));
  const { pinned, right, wrong } = onShelf(own, about);
  if (shelf.lists === "item") Object.assign(query, { only: now.only, exclude: [...own.hidden, ...wrong] });
  if (shelf.lists === "item" && shelf.name) query.preview = true; // or the journal would count it as shown
  if (shelf.name === "similar") query.pin = [...new Set([...pinned, ...right])];
  if (shelf.explains) query.explain = true;
  const { results, fault } = await post(shelf.route, { ...query, n: n + 1 }).catch(refused);
  const shown = results.slice(0, n);
  return {
    shelf, place, about, fault, note, title: title ?? shelfName(shelf.name), hasMore: results.length > n,
    results: shelf.lists === "item" ? await withCards(shown) : shown,
  };
}

function showReason(item, text, info) {
  const shares = Object.entries(item.reason.shares).map(([signal, share]) =>
    el("li", {}, el("span", {}, capitalized(signalName(signal, info))), el("meter", { value: share, "aria-hidden": "true" }), percent(share)));
  showDialog(["Why ", isolated(nameOf(item)), "?"],
    el("p", {}, text),
    shares.length > 1 && [el("h3", {}, "What counted, and how much"), el("ul", { class: "shares" }, shares)]);
}

function why(item, { pinned, right }, info) {
  if (pinned.includes(item.id)) return el("p", { class: "why own" }, "You pinned it");
  if (right.includes(item.id)) return el("p", { class: "why own" }, "You marked it a good match");
  if (!item.reason) return null;
  const text = capitalized(item.reason.text);
  return el("button", { class: "why", click: () => showReason(item, text, info) }, el("span", {}, el("b", {}, "Why? "), text));
}

export const signInPrompt = (text) => empty(text, " ", el("button", { click: () => $("#sign-in").showModal() }, "Enter the token"));

function contents({ shelf, place, about, fault, results }, context, beside) {
  if (fault) return fault.status === 401 ? signInPrompt("Customers are shown only with the server’s own token.") : empty(fault.message);
  if (!results.length) {
    const isFiltered = shelf.lists === "item" && context.now.only.length;
    return empty(isFiltered ? "No item that meets the filter belongs on this shelf." : `This shelf is empty: ${shelf.why_empty}.`);
  }
  if (shelf.lists === "user") return customerLinks(results);
  const own = onShelf(context.own, shelf.name === "similar" ? about : undefined);
  return cards(results, context, place, (item) => [
    beside?.results.some(({ id }) => id === item.id) && el("span", { class: "badge" }, "on both"),
    why(item, own, context.info),
    el("div", { class: "actions" }, about !== undefined && shelfButtons(item, about, context, place), hideButton(item, context, place, about === undefined)),
  ]);
}

/** What `load` gave. Cards that are also on the shelf `beside` it say so. */
export function section(loaded, context, { tools, beside, below } = {}) {
  const { place, title, note, hasMore } = loaded;
  const showMore = () => { amend({ more: [...state().more, place] }); refresh(); };
  return el("section", { class: "shelf", "data-shelf": place },
    el("div", { class: "title" },
      el("h2", {}, title),
      note && el("p", { class: "soft" }, note),
      hasMore && el("button", { id: `more-${place}`, class: "plain", "aria-label": `Show more: ${title}`, click: showMore }, "Show more"),
      tools && el("div", { class: "tools" }, tools)),
    contents(loaded, context, beside),
    below);
}
