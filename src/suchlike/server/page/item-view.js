// An item, and every shelf that its page on the site could have.

import { change, refresh } from "./address.js";
import { GROUPING_KINDS, cartButton, hideButton, pictureOf } from "./cards.js";
import * as corrections from "./corrections.js";
import { announce, debounced, el, isolated, showDialog } from "./dom.js";
import { filterBar, valueChip } from "./filters.js";
import { cardsOf, get } from "./server.js";
import { load, section, shelvesWhere } from "./shelves.js";
import { capitalized, columnName, nameOf, signalName } from "./words.js";

const BY_SIGNAL = { route: "signal", inputs: ["item", "signal"], lists: "item", why_empty: "that alone finds nothing like it" };

let showsFacts = innerWidth > 720; // on a phone they would push the shelves far down

function hero(item, context) {
  const { columns } = context.info, fields = Object.entries(item.fields).filter(([name, values]) => columns[name] === "long-text" || values[0] !== item.title);
  const isProse = ([name]) => columns[name].endsWith("text"), facts = fields.filter((field) => !isProse(field));
  const fact = ([name, values]) => el("div", {}, el("dt", {}, isolated(columnName(name))),
    el("dd", {}, GROUPING_KINDS.includes(columns[name]) ? values.slice(0, 4).map((value) => valueChip(name, value, context)) : isolated(values.join(", "))));
  return el("section", { class: "hero" },
    pictureOf(item, context.info),
    el("h1", {}, isolated(nameOf(item)), " ", item.title && el("small", { class: "soft" }, isolated(item.id))),
    el("div", { class: "tools" }, cartButton(item, context, "hero", true), hideButton(item, context, "hero", true)),
    el("div", { class: "about" },
      fields.filter(isProse).map(([, values]) => el("p", { dir: "auto" }, values.join(" "))),
      facts.length > 0 && el("details", { open: showsFacts && "", toggle: ({ target }) => (showsFacts = target.open) },
        el("summary", { id: "facts" }, "Details"), el("dl", {}, facts.map(fact)))));
}

function chooseItemToPin(about) {
  const list = el("ul", { class: "choices" });
  const choice = (item) => el("li", {}, el("button", {
    click: () => { corrections.pin(about, item.id, true); dialog.close(); announce(`Pinned: ${nameOf(item)}`); refresh(); },
  }, isolated(nameOf(item)), " ", el("small", { class: "soft" }, isolated(item.id))));
  async function search() {
    const q = input.value;
    const found = await get("search", { q, n: 8 }).then(
      ({ results }) => results.filter(({ id }) => id !== about).map(choice),
      (error) => [el("li", {}, error.message)]);
    if (q === input.value) list.replaceChildren(...found);
  }
  const input = el("input", { type: "search", dir: "auto", maxlength: 200, "aria-label": "Item to pin", placeholder: "Search by title or id", input: debounced(search) });
  const dialog = showDialog("Pin an item to this shelf", input, list);
  search();
}

function similarTools(about, { info, now }) {
  const options = info.signals.map((each) => el("option", { value: each, selected: each === now.signal && "" }, capitalized(signalName(each, info))));
  return [
    options.length > 0 && el("select", { id: "signal", "aria-label": "Compare with", change: (event) => change({ signal: event.target.value || null }) },
      el("option", { value: "" }, now.signal ? "No comparison" : "Compare with…"), options),
    el("button", { id: "pin-another", click: () => chooseItemToPin(about) }, "Pin an item"),
  ];
}

/** What the person has taken off a shelf, since a card that is gone has no buttons. */
function takenOff(about, items) {
  const undo = (item) => el("button", { class: "chip", click: () => { corrections.mark(about, item.id, null); refresh(); } },
    "Put back ", isolated(nameOf(item)));
  return items.length > 0 && el("p", { class: "taken-off" }, el("span", { class: "soft" }, "Marked wrong"), items.map(undo));
}

export async function itemView(context) {
  const { info, now, own } = context, { item: id, signal } = now;
  const inputs = { item: id, items: [id], signal };
  const others = shelvesWhere(info, ({ name, per, lists }) => per === "item" && name !== "similar" && (lists === "item" || info.has_token));
  const length = others.some(({ lists }) => lists === "item") || signal ? 6 : 12;
  const [{ results: [item] }, wrong, similar, single, ...rest] = await Promise.all([
    get("items", { item: id }),
    cardsOf(corrections.onShelf(own, id).wrong),
    load(info.available.find(({ name }) => name === "similar"), inputs, context, { about: id, length }),
    signal && load(BY_SIGNAL, inputs, context, { about: id, place: "signal", title: `By ${signalName(signal, info)} alone` }),
    ...others.map((shelf) => load(shelf, inputs, context, { length: shelf.lists === "user" ? 12 : 6 })),
  ]);
  return [nameOf(item),
    hero(item, context),
    filterBar(context),
    section(similar, context, { tools: similarTools(id, context), beside: single, below: takenOff(id, [...wrong.values()]) }),
    single && section(single, context, { beside: similar }),
    rest.map((loaded) => section(loaded, context))];
}
