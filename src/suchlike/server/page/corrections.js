// A person's marks, pins and hidden items, and the cart that they try out.

import { cardsOf } from "./server.js";
import * as storage from "./storage.js";

export const RIGHT = 1, WRONG = 0;

/** Release 0.2 kept all shops' marks under one key. Each moves to the first shop that has its items. */
export async function migrate() {
  const key = "suchlike-marks", stored = JSON.parse(localStorage.getItem(key) ?? "[]");
  if (!stored.length) return;
  const cards = await cardsOf(stored.flatMap(([pair]) => JSON.parse(pair)));
  const isOurs = ([pair]) => JSON.parse(pair).every((id) => cards.has(id));
  storage.write(stored.filter(isOurs).map(([pair, label]) => [label, "mark", ...JSON.parse(pair)]));
  localStorage.setItem(key, JSON.stringify(stored.filter((each) => !isOurs(each))));
}

/** All of them, oldest first. `about` is the item whose shelf a mark or a pin is on. */
export function load() {
  const pairs = (kind) => storage.read(kind).map(([value, about, item]) => ({ value, about, item }));
  const items = (kind) => storage.read(kind).filter(([value]) => value).map(([, item]) => item);
  const marks = pairs("mark"), downloaded = new Set(pairs("downloaded").map(keyOf));
  return {
    marks: marks.filter(({ value }) => value !== null),
    // A model may have learned these. Any other must not withdraw an editor's label of that pair.
    withdrawn: marks.filter((mark) => mark.value === null && downloaded.has(keyOf(mark))),
    pins: pairs("pin").filter(({ value }) => value),
    hidden: items("hide"),
    cart: items("cart"),
  };
}

const keyOf = ({ about, item }) => JSON.stringify([about, item]);

/** The ids that are pinned, right and wrong on one item's shelf. */
export function onShelf({ marks, pins }, id) {
  const own = (pairs) => pairs.filter(({ about }) => about === id);
  const marked = (label) => own(marks).filter(({ value }) => value === label).map(({ item }) => item);
  return { pinned: own(pins).map(({ item }) => item), right: marked(RIGHT), wrong: marked(WRONG) };
}

/** `label` is RIGHT, WRONG, or null to withdraw the mark. */
export function mark(about, item, label) {
  storage.write([[label, "mark", about, item], ...(label === WRONG ? [[0, "pin", about, item]] : [])]);
}

export function pin(about, item, isOn) {
  if (isOn && onShelf(load(), about).wrong.includes(item)) mark(about, item, null);
  storage.write([[Number(isOn), "pin", about, item]]);
}

export const hide = (item, isOn) => storage.write([[Number(isOn), "hide", item]]);
export const putInCart = (items, isOn) => storage.write(items.map((item) => [Number(isOn), "cart", item]));
export const noteDownload = (marks) => storage.write(marks.map(({ about, item }) => [1, "downloaded", about, item]));

export function withdrawAll() {
  const { marks, pins, hidden } = load();
  storage.write([
    ...marks.map(({ about, item }) => [null, "mark", about, item]),
    ...pins.map(({ about, item }) => [0, "pin", about, item]),
    ...hidden.map((item) => [0, "hide", item]),
  ]);
}
