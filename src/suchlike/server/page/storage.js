// What this browser remembers of each shop. A shop is known by its items, and not by its address.
//
// localStorage is separate for each port, while cookies are shared. So where the address has a
// port, a copy goes into cookies. They have the path of an empty frame, and no other request
// carries them. Each entry has a time, and of two copies the later one counts.

import { el } from "./dom.js";

const KEY = "suchlike";
const CHUNK = 4000, MAX_CHUNKS = 16;
const YEAR = 365 * 24 * 3600;
let shops = [], frame;

function cookies() {
  const pairs = (frame?.contentDocument?.cookie ?? "").split("; ").map((cookie) => cookie.split("="));
  const byName = Object.fromEntries(pairs);
  try {
    return JSON.parse(decodeURIComponent(Array.from({ length: MAX_CHUNKS }, (_, at) => byName[`${KEY}${at}`] ?? "").join("")));
  } catch {
    return []; // there are none, or the browser has dropped some
  }
}

function saveCookies(text) {
  const page = frame?.contentDocument;
  // Commas and brackets are fine in a cookie, and would take three characters each.
  const encoded = text.replace(/[^\w,.:[\]-]+/gu, encodeURIComponent);
  if (!page || encoded.length > CHUNK * MAX_CHUNKS) return;
  for (let at = 0; at < MAX_CHUNKS; at++) {
    const chunk = encoded.slice(at * CHUNK, (at + 1) * CHUNK);
    page.cookie = `${KEY}${at}=${chunk}; path=${page.location.pathname}; max-age=${chunk ? YEAR : 0}; samesite=strict`;
  }
}

/** The latest entry of each key, oldest first. An entry is [time, value, shop, ...key]. */
function latest(entries) {
  const byKey = new Map();
  for (const entry of entries.toSorted(([a], [b]) => a - b)) {
    const key = JSON.stringify(entry.slice(2));
    byKey.delete(key);
    byKey.set(key, entry);
  }
  return [...byKey.values()];
}

// Read afresh each time, or two tabs would overwrite each other's work.
const everything = () => latest([...cookies(), ...JSON.parse(localStorage.getItem(KEY) ?? "[]")]);

/** Whether a good part of two samples of [id, title] hashes agree. 0 stands for no title. */
function isSameShop(first, second) {
  const titles = new Map(first);
  const shared = second.filter(([id, title]) => titles.has(id) && (!title || [0, title].includes(titles.get(id))));
  return 4 * shared.length >= Math.min(first.length, second.length);
}

let fingerprint;

/** Chooses the shop that the other functions are about. */
export async function open(info) {
  if (location.port && !frame?.contentDocument) {
    frame?.remove();
    await new Promise((load) => document.body.append(frame = el("iframe", { src: "page/cookies.html", hidden: "", load })));
  }
  fingerprint = info.fingerprint;
  shops = everything().filter(([, sample, , kind]) => kind === "shop" && isSameShop(sample, fingerprint)).map(([, , shop]) => shop);
  if (shops.length) write([]); // follows the catalogue as it changes, and brings both copies level
  else shops = [fingerprint.flat().reduce((hash, each) => (hash * 31 + each) % 2 ** 32, 0).toString(36)];
}

/** This shop's entries of one kind, oldest first, each as [value, ...key]. */
export function read(kind) {
  const own = everything().filter(([, , shop, each]) => shops.includes(shop) && each === kind);
  return latest(own.map(([time, value, , , ...key]) => [time, value, ...key])).map(([, ...entry]) => entry);
}

/** Each change is [value, kind, ...key]. */
export function write(changes) {
  const entries = everything();
  const isKnown = entries.some(([, sample, shop, kind]) => kind === "shop" && shop === shops[0] && `${sample}` === `${fingerprint}`);
  const time = Math.max(Math.floor(Date.now() / 1000), (entries.at(-1)?.[0] ?? 0) + 1);
  const added = [...(isKnown ? [] : [[fingerprint, "shop"]]), ...changes].map(([value, ...key]) => [time, value, shops[0], ...key]);
  const text = JSON.stringify(latest([...entries, ...added]));
  localStorage.setItem(KEY, text); // tells other tabs only if the text has changed
  saveCookies(text);
}
