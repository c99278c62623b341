// What visitors did with the shelves, from the server's journal.

import { el, empty, heading } from "./dom.js";
import { get, refused } from "./server.js";
import { signInPrompt } from "./shelves.js";
import { capitalized, counted, number, percent, shelfName } from "./words.js";

/** On a narrow screen each row becomes a block, whose cells show their `data-label`. */
function table(columns, rows) {
  const cell = (value, at) => (at ? el("td", { "data-label": columns[at] }, value) : el("th", { scope: "row" }, value));
  return el("table", {},
    el("thead", {}, el("tr", {}, columns.map((name) => el("th", { scope: "col" }, name)))),
    el("tbody", {}, rows.map((row) => el("tr", {}, row.map(cell)))));
}

const day = (seconds) => new Date(1000 * seconds).toLocaleDateString("en-GB", { dateStyle: "medium" });
const signed = (share) => (share === null ? "–" : percent(share, { signDisplay: "exceptZero", maximumFractionDigits: 1 }));
const rate = (value) => number(value, { maximumSignificantDigits: 3 });

function outcome({ winner, more_visitors }) {
  if (winner) return el("b", { class: "winner" }, `${winner} is better`);
  return more_visitors ? `About ${counted(more_visitors, "more visitor")} needed` : "No clear difference";
}

function experiment({ name, since, until, visitors, verdict, comparisons }) {
  const rows = comparisons.map((each) => [
    `${each.shelf === "all" ? "All shelves" : shelfName(each.shelf)}: ${each.metric}`, ...each.rates.map(rate), signed(each.lift),
    each.low === null || each.high === null ? "–" : `${signed(each.low)} to ${signed(each.high)}`, outcome(each),
  ]);
  return el("section", { class: "shelf" },
    el("div", { class: "title" }, el("h2", {}, "Experiment: ", name),
      el("p", { class: "soft" }, `${day(since)} to ${day(until)}; ${number(visitors[0])} visitors saw A, and ${number(visitors[1])} saw B`)),
    el("p", { class: "advice" }, capitalized(verdict)),
    table(["For each visitor", "A", "B", "B against A", "Likely range", "So far"], rows));
}

export async function resultsView() {
  const { fault, events, answers, shelves, experiments } = await get("results").catch(refused);
  if (fault) return ["Results", heading("Results"), fault.status === 401 ? signInPrompt("Results are shown only with the token.") : empty(fault.message)];
  const rows = shelves.map((each) => [
    shelfName(each.shelf), ...[each.answers, each.visitors, each.clicks, each.purchases].map((count) => number(count)),
    each.answers ? percent(each.clicks / each.answers, { maximumFractionDigits: 1 }) : "–",
  ]);
  return ["Results",
    heading("What visitors did", `${counted(answers, "shelf", "shelves")} shown, and ${counted(events, "event")}`),
    rows.length ? table(["Shelf", "Times shown", "Visitors", "Clicks", "Purchases", "Clicks for each showing"], rows) : empty("The site has not asked for a shelf yet."),
    experiments.map(experiment)];
}
