// Text enters the page only through `el`, as text nodes, and never as markup.

export const $ = (selector) => document.querySelector(selector);

/** A function among the attributes listens to the event of that name. Empty children are dropped. */
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

export const present = (children) => children.flat(Infinity).filter(Boolean);

/** The shop's own text, which may run from right to left, within a sentence of ours. */
export const isolated = (text) => el("bdi", {}, text);

const ICONS = {
  right: "M5 12.5l4.5 4.5L19 7.5",
  wrong: "M6 6l12 12M18 6L6 18",
  pin: "M12 16v5M8 3h8M9 3v7l-3 4v2h12v-2l-3-4V3",
  hide: "M2 12c2-4 5.5-6.5 10-6.5S20 8 22 12c-2 4-5.5 6.5-10 6.5S4 16 2 12zM12 9.5a2.5 2.5 0 1 0 0 5a2.5 2.5 0 1 0 0-5zM4 4l16 16",
  cart: "M3 4h2.5l2.3 11h10.4L20.5 7.5H6.5M9 19.5h.01M17 19.5h.01",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/** Says it to a screen reader. */
export function announce(text) {
  $("#announcement").textContent = text;
}

export function showDialog(heading, ...parts) {
  const close = el("button", { class: "close", "aria-label": "Close", click: () => dialog.close() }, icon("wrong"));
  const dialog = el("dialog", {
    "aria-labelledby": "dialog-title",
    close: () => dialog.remove(),
    click: (event) => event.target === dialog && dialog.close(), // on the backdrop
  }, el("div", {}, el("h2", { id: "dialog-title" }, heading), parts, close));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

addEventListener("hashchange", () => $("dialog[open]")?.close()); // as after Back

export const heading = (title, ...note) => el("div", { class: "heading" }, el("h1", {}, title), el("p", { class: "soft" }, note));
export const empty = (...text) => el("p", { class: "empty" }, text);

export function debounced(action, milliseconds = 150) {
  let timer;
  const later = () => { later.cancel(); timer = setTimeout(action, milliseconds); };
  later.cancel = () => clearTimeout(timer);
  return later;
}
