// An item as a card, with the buttons that correct its shelf.

import { link, refresh } from "./address.js";
import * as corrections from "./corrections.js";
import { announce, el, icon, isolated } from "./dom.js";
import { picture } from "./pictures.js";
import { columnName, nameOf } from "./words.js";

export const GROUPING_KINDS = ["category", "tags", "path", "ordinal"];

const ofKinds = (item, { columns }, kinds) => Object.entries(item.fields).filter(([name]) => kinds.includes(columns[name]));
const groupOf = (item, info) => ofKinds(item, info, GROUPING_KINDS)[0]?.[1];

export const pictureOf = (item, info) => picture(item, groupOf(item, info)?.[0]);
export const itemLink = (item) => el("a", { class: "text", href: link({ item: item.id }) }, isolated(nameOf(item)));

/** For one of several items with one title: the short facts that best tell it from the others. */
function difference(item, twins, info) {
  const facts = ofKinds(item, info, ["number", "date", "category", "ordinal", "path"]);
  const spread = (name) => new Set(twins.map((twin) => `${twin.fields[name]}`)).size;
  const best = facts.filter(([name]) => spread(name) > 1).sort(([a], [b]) => spread(b) - spread(a)).slice(0, 2);
  const isEnough = twins.every((twin) => twin === item || best.some(([name, values]) => `${twin.fields[name]}` !== `${values}`));
  return [...best.map(([name, [value]]) => `${columnName(name)}: ${value}`), ...(isEnough ? [] : [`id: ${item.id}`])];
}

/** A button that switches something on or off. Its id lets it keep the focus when it is redrawn. */
export function toggle({ id, kind, label, item, isOn, set, withText }) {
  const name = `${label}: ${nameOf(item)}`;
  return el("button", {
    id: `${kind}-${encodeURIComponent(id)}`, class: `toggle ${kind}`, title: label, "aria-label": name, "aria-pressed": String(isOn),
    click: () => { set(!isOn); announce(isOn ? `Undone. ${name}` : name); refresh(); },
  }, icon(kind), withText && label);
}

export const cartButton = (item, { own }, place, withText) => toggle({
  id: `${place} ${item.id}`, kind: "cart", label: "Add to the cart", item, withText,
  isOn: own.cart.includes(item.id), set: (isOn) => corrections.putInCart([item.id], isOn),
});

export const hideButton = (item, { own }, place, withText) => toggle({
  id: `${place} ${item.id}`, kind: "hide", label: "Hide everywhere", item, withText,
  isOn: own.hidden.includes(item.id), set: (isOn) => corrections.hide(item.id, isOn),
});

/** Right, wrong and pin, for an item on the shelf of `about`. */
export function shelfButtons(item, about, { own }, place) {
  const { pinned, right, wrong } = corrections.onShelf(own, about);
  const button = (kind, label, ids, set) => toggle({ id: `${place} ${item.id}`, kind, label, item, isOn: ids.includes(item.id), set });
  const mark = (label) => (isOn) => corrections.mark(about, item.id, isOn ? label : null);
  return [
    button("right", "Good match", right, mark(corrections.RIGHT)),
    button("wrong", "Wrong match", wrong, mark(corrections.WRONG)),
    button("pin", "Pin first", pinned, (isOn) => corrections.pin(about, item.id, isOn)),
  ];
}

/** A grid of cards. `place` names it within its view, and `more` gives the rest of an item's card. */
export function cards(items, context, place, more = () => []) {
  const { info } = context, byName = Map.groupBy(items, (item) => nameOf(item).toLowerCase());
  return el("ol", { class: "cards" }, items.map((item) => {
    const twins = byName.get(nameOf(item).toLowerCase());
    const facts = twins.length > 1 ? difference(item, twins, info) : groupOf(item, info)?.slice(0, 3) ?? [];
    return el("li", { class: "card" },
      el("a", { href: link({ item: item.id }), title: nameOf(item) }, pictureOf(item, info), el("span", { class: "name", dir: "auto" }, nameOf(item))),
      el("p", { class: "facts soft", dir: "auto" }, facts.join(" · ")),
      more(item),
      cartButton(item, context, place));
  }));
}

export const customerLinks = (users, note = () => "") => el("ul", { class: "customers" }, users.map((user) =>
  el("li", {}, el("a", { href: link({ view: "customer", user: user.id }) }, isolated(user.id), el("small", { class: "soft" }, note(user))))));
