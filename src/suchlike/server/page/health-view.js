// The shelves of similar items that most need a look.

import { link } from "./address.js";
import { cards, hideButton, itemLink } from "./cards.js";
import { el, empty, heading } from "./dom.js";
import { cardsOf, get } from "./server.js";
import { counted, number } from "./words.js";

const onShelves = ({ count }) => `On ${counted(count, "shelf", "shelves")}, such as those of `;

const checksOf = ({ places, unsold_days }) => ({
  weak: {
    title: "Weak matches on bestsellers",
    advice: "These sell well, but few of the items on their shelves list them in turn. Open one, and mark or pin what belongs there.",
    finding: ({ count }) => `Matches that list it in turn: ${count}`,
  },
  dead_stock: {
    title: "Dead stock on shelves",
    advice: `These are still offered, but did not sell in the log’s last ${unsold_days} days. Hide them, or add the rule sold_within.`,
    finding: onShelves,
  },
  hubs: {
    title: "Items on too many shelves",
    advice: "These turn up far more often than other items do. Hide any that is no real product, such as postage.",
    finding: onShelves,
  },
  empty: {
    title: "Empty shelves",
    advice: "Nothing is known to be like these. Pin some items, or fit with a catalogue. The most popular come first.",
    finding: () => "No similar items",
  },
  short: {
    title: "Short shelves",
    advice: `These have fewer than ${places} similar items. The most popular come first.`,
    finding: ({ count }) => `Only ${counted(count, "similar item")}`,
  },
});

export async function healthView(context) {
  const health = await get("shelf-health"), words = checksOf(health);
  const names = Object.keys(words).filter((name) => name in health.checks);
  const chosen = names.includes(context.now.check) ? context.now.check : names.find((name) => health.checks[name].total) ?? names[0];
  const { total, worst } = health.checks[chosen], { title, advice, finding } = words[chosen];
  const known = await cardsOf(worst.flatMap(({ id, on }) => [id, ...on]));
  const tile = (name) => el("li", {}, el("a", {
    id: `check-${name}`, class: health.checks[name].total ? "tile alert" : "tile", href: link({ view: "health", check: name }), "aria-current": name === chosen && "true",
  }, el("b", {}, number(health.checks[name].total)), words[name].title));
  const more = (item) => [
    el("p", { class: "why" }, el("span", {}, finding(item), item.on.filter((id) => known.has(id)).map((id, at) => [at > 0 && "; ", itemLink(known.get(id))]))),
    item.on.length > 0 && el("div", { class: "actions" }, hideButton(item, context, "health", true)),
  ];
  const scope = health.shelves < context.info.items ? `the ${number(health.shelves)} most popular items` : `all ${counted(health.shelves, "item")}`;
  return ["Health",
    heading("Shelves that need a look", `The first ${health.places} similar items of ${scope}, as the server gives them`),
    el("ul", { class: "tiles" }, names.map(tile)),
    el("section", { class: "shelf" },
      el("div", { class: "title" }, el("h2", {}, title), total > worst.length && el("p", { class: "soft" }, `the first ${worst.length} of ${number(total)}`)),
      total ? [el("p", { class: "advice" }, advice), cards(worst.filter(({ id }) => known.has(id)).map((each) => ({ ...each, ...known.get(each.id) })), context, "health", more)] : empty("There are none."))];
}
