// The view is a function of the address after "#", so links, Back and reloading all work.
// Text enters the page only through `el`, as text nodes, and never as markup.

import * as marks from "./marks.js";

const SHELF_LENGTH = 12;
const GROUPING_KINDS = ["category", "tags", "path", "ordinal"];
const $ = (selector) => document.querySelector(selector);

function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child));
  return node;
}

function query(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  return new URLSearchParams(pairs).toString();
}

function state() {
  const given = new URLSearchParams(location.hash.slice(1));
  const one = Object.fromEntries(["view", "q", "item", "signal"].map((name) => [name, given.get(name)]));
  return { ...one, only: given.getAll("only") };
}

const go = (changes) => (location.hash = query({ ...state(), ...changes }));
const linkTo = (item) => `#${query({ ...state(), q: null, item })}`;

// The server

async function ask(route, values = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const reply = await fetch(`v1/${route}?${query(values)}`, { headers });
  if (reply.status === 401 && !$("#sign-in").open) $("#sign-in").showModal();
  if (!reply.ok) throw new Error((await reply.json()).error);
  return reply;
}

const json = async (route, values) => (await ask(route, values)).json();

async function modelInfo() {
  const info = await json("info");
  $("#to-sign-in").hidden = info.has_token;
  return info;
}

/** Moves the token of the printed link out of the address, so that it is not shared or revisited. */
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  if (/^[!-~]+$/.test(token)) sessionStorage.setItem("token", token); // others fit in no header
  history.replaceState(null, "", `#${query(state())}`);
}

/** A list's results, each with its card. A fault stays with its list, so the filter can be undone. */
async function shelf(route, values) {
  try {
    const { results } = await json(route, { ...values, n: SHELF_LENGTH });
    const cards = results.length ? (await json("items", { item: results.map(({ id }) => id) })).results : [];
    return { results: results.map((result, place) => ({ ...result, ...cards[place] })) };
  } catch (error) {
    return { results: [], fault: error.message };
  }
}

// Parts

const nameOf = (item) => item.title ?? item.id;
const grouping = (item, info) => Object.entries(item.fields).filter(([name]) => GROUPING_KINDS.includes(info.columns[name]));

/** The item's image. Without one, its initials, on a colour that its first category decides. */
function picture(item, info) {
  const initials = nameOf(item).split(/\s+/).slice(0, 2).map((word) => [...word][0]).join("");
  const tile = el("div", { class: "picture", "aria-hidden": "true" }, initials);
  const seed = grouping(item, info)[0]?.[1][0] ?? item.id;
  tile.style.setProperty("--hue", [...seed].reduce((hue, letter) => (hue * 31 + letter.codePointAt(0)) % 360, 7));
  if (item.has_image) {
    // Fetched, since an <img> cannot send the token.
    ask("image", { item: item.id }).then((reply) => reply.blob()).then((blob) => {
      const src = URL.createObjectURL(blob);
      tile.replaceChildren(el("img", { src, alt: "", load: () => URL.revokeObjectURL(src) }));
    }, () => {});
  }
  return tile;
}

function card(item, info, ...more) {
  const subtitle = grouping(item, info)[0]?.[1].slice(0, 3).join(" · ");
  return el("li", { class: "card" },
    el("a", { href: linkTo(item.id) }, picture(item, info), el("h3", { dir: "auto" }, nameOf(item))),
    el("p", { class: "soft" }, subtitle),
    more);
}

function why({ reason, score }) {
  const shares = Object.entries(reason?.shares ?? {}).map(([signal, share]) =>
    el("li", {}, el("span", {}, signal), el("meter", { value: share, "aria-label": signal }), `${Math.round(100 * share)}%`));
  const reveal = ({ target }) => target.open && target.lastChild.scrollIntoView({ block: "nearest" });
  return el("details", { name: "why", toggle: reveal },
    el("summary", {}, reason ? "Why?" : "Score"),
    el("div", { class: "reason" },
      reason && el("p", {}, reason.text),
      el("ul", { class: "shares" }, shares),
      el("p", { class: "soft" }, `score ${score.toPrecision(3)}`)));
}

function markButtons(about, item) {
  return [[1, "✓", "Right"], [0, "✗", "Wrong"]].map(([label, sign, word]) =>
    el("button", {
      class: "mark", title: word, "aria-label": `${word}: ${nameOf(item)}`,
      "data-about": about, "data-item": item.id, "data-label": label,
      click: () => { marks.toggle(about, item.id, label); showMarks(); },
    }, sign));
}

function showMarks() {
  for (const button of document.querySelectorAll(".mark")) {
    const { about, item, label } = button.dataset;
    button.setAttribute("aria-pressed", marks.get(about, item) === Number(label));
  }
  const count = marks.count();
  $("#marks").hidden = !count;
  $("#marks-count").textContent = `${count} marked`;
}

function shelfSection(heading, note, { results, fault }, about, info, beside) {
  const cards = results.map((item) => card(item, info,
    beside?.results.some(({ id }) => id === item.id) && el("span", { class: "both" }, "on both"),
    el("div", { class: "actions" }, why(item), markButtons(about, item))));
  return el("section", { class: "shelf" },
    el("h2", {}, heading, " ", el("small", { class: "soft" }, note)),
    cards.length ? el("ol", { class: "cards" }, cards) : el("p", { class: "empty", role: "status" }, fault ?? "Nothing to list."));
}

function hero(item, info, only) {
  const prose = Object.entries(item.fields).find(([name]) => info.columns[name] === "long-text");
  const facts = Object.entries(item.fields)
    .filter(([name, values]) => info.columns[name] !== "long-text" && values[0] !== item.title);
  const chip = (name, value) => el("button", {
    id: `chip ${name}=${value}`, class: "chip", title: "Show only these", "aria-pressed": String(only.includes(`${name}=${value}`)),
    click: () => toggleFilter(`${name}=${value}`),
  }, value);
  const shown = ([name, values]) => el("div", {}, el("dt", {}, name),
    el("dd", {}, GROUPING_KINDS.includes(info.columns[name]) ? values.slice(0, 4).map((value) => chip(name, value)) : values.join(", ")));
  return el("section", { class: "hero" },
    picture(item, info),
    el("h1", { dir: "auto" }, nameOf(item), " ", item.title && el("small", { class: "soft" }, item.id)),
    el("p", { dir: "auto" }, prose?.[1].join(" ")),
    el("dl", {}, facts.map(shown)));
}

function toggleFilter(condition) {
  const { only } = state();
  go({ only: only.includes(condition) ? only.filter((each) => each !== condition) : [...only, condition] });
}

function controls(item, info, { only, signal }) {
  const [name, values] = grouping(item, info)[0] ?? ["price", ["10..20"]];
  const input = el("input", { id: "filter", required: "", autocomplete: "off", placeholder: `${name}=${values[0]}` });
  const submit = (event) => { event.preventDefault(); go({ only: [...new Set([...only, input.value.trim()])] }); };
  const options = info.signals.map((each) => el("option", { value: each, selected: each === signal && "" }, each));
  return el("div", { class: "controls" },
    info.items_in_catalog > 0 && el("form", { submit }, el("label", { for: "filter" }, "Only"), input, el("button", { id: "apply" }, "Apply")),
    only.map((condition) => el("button", {
      class: "chip on", "aria-label": `Remove the filter ${condition}`, click: () => toggleFilter(condition),
    }, `${condition} ×`)),
    options.length > 0 && el("div", { class: "compare" }, el("label", { for: "signal" }, "Compare with"),
      el("select", { id: "signal", change: (event) => go({ signal: event.target.value || null }) },
        el("option", { value: "" }, "no signal"), options)));
}

// Views

async function itemView(now) {
  const { item: id, only, signal } = now;
  const [info, { results: [item] }, blend, single] = await Promise.all([
    modelInfo(),
    json("items", { item: id }),
    shelf("similar", { item: id, only, explain: true }),
    signal && shelf("signal", { item: id, only, signal }),
  ]);
  return [nameOf(item),
    hero(item, info, only),
    controls(item, info, now),
    el("div", { class: single ? "shelves two" : "shelves" },
      shelfSection("Similar items", info.shelves, blend, id, info, single),
      single && shelfSection(`By ${signal} alone`, "", single, id, info, blend))];
}

async function searchView({ q }) {
  const [info, { results }] = await Promise.all([modelInfo(), json("search", { q, n: 24 })]);
  const heading = q ? (results.length ? `Matches for “${q}”` : `No title has “${q}”`) : "Pick an item to see its shelf";
  return [q,
    el("h1", {}, heading, " ", el("small", { class: "soft" }, `of ${info.items.toLocaleString("en")} items`)),
    el("ul", { class: "cards" }, results.map((item) => card(item, info)))];
}

async function reportView() {
  const [report] = await Promise.all([ask("report"), modelInfo()]);
  return ["Report", el("iframe", { title: "The fit’s report", sandbox: "", srcdoc: await report.text() })];
}

let latest = 0;

async function render() {
  takeToken();
  const now = state(), turn = ++latest, main = $("main");
  const view = now.view === "report" ? reportView : now.item === null ? searchView : itemView;
  main.ariaBusy = "true";
  const [title, ...parts] = await view(now).catch((error) => [error]);
  if (turn !== latest) return; // a later click has overtaken this one

  const failed = title instanceof Error, focused = document.activeElement;
  const place = `${now.view} ${now.item}`, hasMoved = place !== main.dataset.place;
  $("#notice").hidden = !failed;
  $("#notice").textContent = failed ? title.message : "";
  document.title = title && !failed ? `${title} · suchlike` : "suchlike";
  $("#to-shelves").ariaCurrent = view === reportView ? null : "page";
  $("#to-report").ariaCurrent = view === reportView ? "page" : null;
  $("#to-shelves").href = `#${query({ ...now, view: null })}`;
  $("#to-report").href = `#${query({ ...now, view: "report" })}`;
  if (focused !== search.q) search.q.value = now.q ?? "";
  main.replaceChildren(...parts);
  main.dataset.place = place;
  main.ariaBusy = "false";
  showMarks();
  if (hasMoved) scrollTo(0, 0);
  if (!focused.isConnected) ((!hasMoved && document.getElementById(focused.id)) || main).focus({ preventScroll: true });
}

const search = $("#search");
search.addEventListener("input", () => {
  // One entry in the history for a search, not one for each letter.
  const now = state(), isSearching = now.item === null && now.view === null;
  history[isSearching ? "replaceState" : "pushState"](null, "", `#${query({ ...now, view: null, item: null, q: search.q.value })}`);
  render();
});
search.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { results: [first] } = await json("search", { q: search.q.value, n: 1 });
  if (!first) return;
  $("main").focus();
  location.hash = linkTo(first.id);
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape") $("details[open]")?.removeAttribute("open");
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  search.q.focus();
});
$("#download").addEventListener("click", () => {
  const file = marks.asFile();
  el("a", { href: URL.createObjectURL(file), download: file.name }).click();
});
$("#forget").addEventListener("click", () => {
  if (confirm("Clear all your marks?")) marks.clear();
  showMarks();
});
$("#to-sign-in").addEventListener("click", () => $("#sign-in").showModal());
$("#sign-in form").addEventListener("submit", (event) => {
  sessionStorage.setItem("token", event.target.token.value);
  render();
});
addEventListener("storage", showMarks);
addEventListener("hashchange", render);
render();
