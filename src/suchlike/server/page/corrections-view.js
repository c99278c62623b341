// Every correction, to withdraw or to download.

import { refresh } from "./address.js";
import { itemLink } from "./cards.js";
import * as corrections from "./corrections.js";
import { announce, el, empty, heading, icon, isolated } from "./dom.js";
import { download, labelsFile, rulesFile } from "./downloads.js";
import { cardsOf } from "./server.js";
import { counted } from "./words.js";

function list(title, rows, button, ...usage) {
  return el("section", { class: "shelf" },
    el("div", { class: "title" }, el("h2", {}, title), el("div", { class: "tools" }, button)),
    el("p", { class: "advice" }, usage),
    el("ul", { class: "rows" }, rows));
}

export async function correctionsView({ own: { marks, withdrawn, pins, hidden } }) {
  const labels = [...marks, ...withdrawn], count = marks.length + pins.length + hidden.length;
  if (!count && !withdrawn.length) {
    return ["Corrections", heading("No corrections yet"), empty("Under each card of a shelf you can mark it a good or a wrong match, pin it, or hide it everywhere.")];
  }
  const known = await cardsOf([...labels, ...pins].flatMap(({ about, item }) => [about, item]).concat(hidden));
  const named = (id) => (known.has(id) ? itemLink(known.get(id)) : [isolated(id), " (no longer in the model)"]);
  const row = (kind, words, withdraw) => {
    const text = el("span", {}, words), name = `Withdraw: ${text.textContent}`;
    return el("li", { class: kind }, icon(kind), text,
      withdraw && el("button", { "aria-label": name, click: () => { withdraw(); announce("Withdrawn."); refresh(); } }, "Withdraw"));
  };
  const markRows = marks.toReversed().map(({ about, item, value }) =>
    row(value ? "right" : "wrong", [named(item), value ? " is a good match for " : " is a wrong match for ", named(about)], () => corrections.mark(about, item, null)));
  const withdrawnRows = withdrawn.map(({ about, item }) => row("hide", ["Withdrawn since a download: the mark of ", named(item), " for ", named(about)]));
  const pinRows = pins.map(({ about, item }) => row("pin", [named(item), " is pinned to the shelf of ", named(about)], () => corrections.pin(about, item, false)));
  const hiddenRows = hidden.map((item) => row("hide", [named(item), " is hidden everywhere"], () => corrections.hide(item, false)));

  const labelled = labelsFile(labels);
  // A fit refuses rules that name an item which it lacks.
  const rules = rulesFile(pins.filter(({ about, item }) => known.has(about) && known.has(item)), hidden.filter((id) => known.has(id)));
  const withdrawAll = () => { if (confirm("Withdraw all your corrections?")) corrections.withdrawAll(); refresh(); };
  return ["Corrections",
    heading(counted(count, "correction"), "They are kept in this browser, and reach the site through the files below. ",
      count > 0 && el("button", { click: withdrawAll }, "Withdraw all")),
    labels.length > 0 && list("Marks", [markRows, withdrawnRows],
      el("button", { class: "primary", click: () => { download(labelled); corrections.noteDownload(marks); } }, "Download labels"),
      "The model learns them with ", el("code", {}, `suchlike update MODEL --labels ${labelled.name}`)),
    pins.length + hidden.length > 0 && list("Pins and hidden items", [pinRows, hiddenRows],
      el("button", { class: "primary", click: () => download(rules) }, "Download rules"),
      "The site obeys them with ", el("code", {}, `suchlike serve MODEL --config ${rules.name}`))];
}
