// Requests to the server, and its token.

import { amend, queryString } from "./address.js";

/** The server said no, and its message says why. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** No usable answer came. Asking again may help. */
export class Outage extends Error {}

let pending = new AbortController();

/** Gives up the requests of a view that is no longer wanted. */
export function abandon() {
  pending.abort();
  pending = new AbortController();
}

export const signIn = (token) => sessionStorage.setItem("token", token);

/** Moves the token of the printed link out of the address, so that it is not shared or revisited. */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  if (/^[!-~]+$/.test(token)) signIn(token); // others fit in no header
  amend({});
}

async function request(path, options, read) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  let reply, fault;
  try {
    reply = await fetch(`v1/${path}`, { headers, signal: pending.signal, ...options });
    if (reply.ok) return await read(reply);
    fault = await reply.json();
  } catch {
    // It is down, or a proxy has sent a page of its own.
    throw new Outage(`The server is not answering${reply && !reply.ok ? ` (status ${reply.status})` : ""}.`);
  }
  if (reply.status === 429) throw new Outage("The server is busy.");
  if (reply.status >= 500 || !fault?.error) throw new Outage(`The server has a problem. ${fault?.error ?? ""}`);
  throw new Refusal(fault.error, reply.status);
}

const json = (reply) => reply.json();
export const get = (route, values = {}, read = json) => request(`${route}?${queryString(values)}`, {}, read);
export const post = (route, values) => request(route, { method: "POST", body: JSON.stringify(values) }, json);

/** For an answer that is still wanted when the view is drawn again, and so is never abandoned. */
export const getLasting = (route, values, read = json) => request(`${route}?${queryString(values)}`, { signal: null }, read);

/** The cards of these ids, in a Map. Those that the model lacks are left out. */
export async function cardsOf(ids) {
  const item = [...new Set(ids)], cards = new Map();
  for (let at = 0; at < item.length; at += 1000) {
    const { results } = await post("items", { item: item.slice(at, at + 1000), skip_unknown: true });
    for (const card of results) cards.set(card.id, card);
  }
  return cards;
}

/** Each result joined with its card. */
export async function withCards(results) {
  const cards = await cardsOf(results.map(({ id }) => id));
  return results.filter(({ id }) => cards.has(id)).map((result) => ({ ...result, ...cards.get(result.id) }));
}

/** For `catch`: a refusal becomes a value, so that one part of a view can fail alone. */
export function refused(error) {
  if (!(error instanceof Refusal)) throw error;
  return { results: [], fault: error };
}
