// The view is a function of the address after "#", so links, Back and reloading all work.

const SINGLE = ["view", "q", "n", "item", "user", "start", "signal", "check"];
const LISTS = ["only", "more"];

export function queryString(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  return new URLSearchParams(pairs).toString();
}

export function state() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries([...SINGLE.map((name) => [name, given.get(name)]), ...LISTS.map((name) => [name, given.getAll(name)])]);
}

/** A link carries nothing over, so no filter follows a person to a view that does not show it. */
export const link = (values) => `#${queryString(values)}`;

/** Draws the view again. */
export const refresh = () => dispatchEvent(new Event("refresh"));

/** Changes the address, without a new entry in the history and without drawing. */
export function amend(changes) {
  history.replaceState(history.state, "", link({ ...state(), ...changes }));
}

export function change(changes) {
  location.hash = link({ ...state(), ...changes });
}

// Each entry of the history remembers how far it was scrolled. The browser would restore that
// before the view has been drawn, when the page is too short.

history.scrollRestoration = "manual";
const positions = JSON.parse(sessionStorage.getItem("positions") ?? "{}");
let shown;

addEventListener("scroll", () => {
  if (shown && history.state?.entry === shown) positions[shown] = scrollY;
});
addEventListener("pagehide", () => sessionStorage.setItem("positions", JSON.stringify(positions)));

/** Call it when a view has been drawn. A new entry starts at `start`. */
export function restoreScroll(start) {
  if (!history.state?.entry) history.replaceState({ entry: String(Math.random()) }, "");
  if (shown === history.state.entry) return;
  shown = history.state.entry;
  scrollTo(0, positions[shown] ??= start);
}
