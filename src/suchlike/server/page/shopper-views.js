// What shoppers would be shown: anyone, the holder of a cart, and a known customer.

import { link, refresh } from "./address.js";
import { cards, customerLinks } from "./cards.js";
import { putInCart } from "./corrections.js";
import { el, empty, heading, isolated } from "./dom.js";
import { filterBar } from "./filters.js";
import { get, refused, withCards } from "./server.js";
import { load, section, shelvesWhere, signInPrompt } from "./shelves.js";
import { counted, number } from "./words.js";

export const forAnyone = (info) => shelvesWhere(info, ({ per }) => !per);
export const forCustomers = (info) => (info.available.some(({ lists }) => lists === "user") ? shelvesWhere(info, ({ per }) => per === "user") : []);

const sections = async (context, loading) => (await Promise.all(loading)).map((loaded) => section(loaded, context));

export async function trendingView(context) {
  const loading = forAnyone(context.info).flatMap((shelf) => [
    load(shelf, {}, context),
    ...(shelf.inputs.includes("rising") ? [load(shelf, { rising: true }, context, { place: "rising", title: "Rising" })] : []),
  ]);
  return ["Trending", heading("Trending", "The same for every visitor"), filterBar(context), await sections(context, loading)];
}

export async function cartView(context) {
  const items = await withCards(context.own.cart.map((id) => ({ id }))), ids = items.map(({ id }) => id);
  if (!items.length) {
    return ["Cart", heading("Your cart is empty"), empty("Press the cart on any item’s picture, and see here what a shopper with those items would be offered.")];
  }
  const loading = shelvesWhere(context.info, ({ inputs }) => inputs.includes("items"))
    .map((shelf) => load(shelf, { items: ids }, context, { title: shelf.name === "recommend" ? "Next in this visit" : undefined }));
  const emptyIt = el("button", { click: () => { putInCart(context.own.cart, false); refresh(); } }, "Empty the cart");
  return ["Cart",
    heading("Your cart", `${counted(items.length, "item")}, the latest last `, emptyIt),
    el("div", { class: "compact" }, cards(items, context, "cart")),
    filterBar(context),
    await sections(context, loading)];
}

function customerSearch(q) {
  const input = el("input", { id: "customer", type: "search", value: q, maxlength: 200, "aria-label": "A customer’s id", placeholder: "A customer’s id, or its start" });
  const submit = (event) => { event.preventDefault(); location.hash = link({ view: "customer", start: input.value.trim() }); };
  return el("form", { class: "inline", submit }, input, el("button", {}, "Find"));
}

async function customerList({ info, now }) {
  const users = await get("users", { user: now.start, n: 48 }).catch(refused);
  if (users.fault) return ["Customers", heading("Customers"), signInPrompt("Customers are shown only with the server’s own token.")];
  return ["Customers",
    heading("Pick a customer to see their shelves", counted(info.users, "customer")),
    customerSearch(now.start),
    users.length ? customerLinks(users, ({ items }) => counted(items, "item")) : empty("No customer’s id starts with that.")];
}

export async function customerView(context) {
  const { user } = context.now;
  if (user === null) return customerList(context);
  const history = await get("history", { user, n: 60 }).catch(refused);
  if (history.fault?.status === 401) return customerList(context);
  if (history.fault) throw history.fault;
  const kinds = forCustomers(context.info).toSorted((a, b) => (a.lists === "user") - (b.lists === "user"));
  const [past, shelves] = await Promise.all([
    withCards(history.results),
    sections(context, kinds.map((shelf) => load(shelf, { user }, context, { length: 8 }))),
  ]);
  const times = ({ events }) => events > 1 && el("p", { class: "times soft" }, `${number(events)} times`);
  return ["Customer",
    heading(["Customer ", isolated(user)]),
    filterBar(context),
    el("div", { class: "beside" },
      el("div", {}, shelves),
      el("section", { class: "compact history" },
        el("div", { class: "title" }, el("h2", {}, "History"),
          el("p", { class: "soft" }, past.length < history.total ? `the last ${past.length} of ${counted(history.total, "item")}` : "the latest first")),
        cards(past, context, "history", times)))];
}
