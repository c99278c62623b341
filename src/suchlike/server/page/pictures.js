// An item's picture is fetched when it comes into view, and once. An <img> could not send the token.

import { el } from "./dom.js";
import { Outage, getLasting } from "./server.js";
import { nameOf } from "./words.js";

const MAX_KEPT = 1000;
const requested = new Map(), loaded = new Map(); // by id: a promise, and then an address

function show(tile, src) {
  tile.replaceChildren(el("img", { src, alt: "" }));
}

async function fetchOnce(id) {
  loaded.set(id, URL.createObjectURL(await getLasting("image", { item: id }, (reply) => reply.blob())));
  if (loaded.size <= MAX_KEPT) return;
  const [[oldest, src]] = loaded;
  URL.revokeObjectURL(src);
  loaded.delete(oldest);
  requested.delete(oldest);
}

const observer = new IntersectionObserver((entries) => {
  for (const { target: tile } of entries.filter((entry) => entry.isIntersecting)) {
    const { id } = tile.dataset;
    observer.unobserve(tile);
    if (!requested.has(id)) requested.set(id, fetchOnce(id));
    requested.get(id).then(() => show(tile, loaded.get(id)), (error) => error instanceof Outage && requested.delete(id));
  }
}, { rootMargin: "100px" });

/** Without an image, the item's initials, on a colour that `group` decides. */
export function picture(item, group = item.id) {
  const words = nameOf(item).match(/[\p{L}\p{N}]+/gu) ?? [];
  const tile = el("div", { class: "picture", "aria-hidden": "true", "data-id": item.id }, words.slice(0, 2).map(([letter]) => letter));
  tile.style.setProperty("--hue", [...group].reduce((hue, letter) => (hue * 31 + letter.codePointAt(0)) % 360, 7));
  if (item.has_image && loaded.has(item.id)) show(tile, loaded.get(item.id));
  else if (item.has_image) observer.observe(tile);
  return tile;
}
