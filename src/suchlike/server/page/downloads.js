// Corrections as the files that the command reads.

import { el } from "./dom.js";

// What a spreadsheet would run. Escaping an id would change it, so such marks go out as JSON.
const FORMULA = /^[\t\r]|(?:^[\s\x00]*|[;\t\r\n][ "\x00]*)(?:[=@\uff1d\uff20]|[+\-\uff0b\uff0d].*[^0-9.])/s;

/** For `--labels`. An empty label withdraws an earlier one. */
export function labelsFile(marks) {
  if (marks.some(({ about, item }) => FORMULA.test(about) || FORMULA.test(item))) {
    const lines = marks.map(({ about, item, value }) => `${JSON.stringify({ item: about, similar_item: item, label: value })}\n`);
    return new File(lines, "marks.jsonl");
  }
  const quoted = (id) => `"${id.replaceAll('"', '""')}"`;
  const lines = marks.map(({ about, item, value }) => `${quoted(about)},${quoted(item)},${value ?? ""}\n`);
  return new File(["item,similar_item,label\n", ...lines], "marks.csv");
}

/** For `--config`. */
export function rulesFile(pins, hidden) {
  const quoted = (id) => JSON.stringify(id).replaceAll("\x7f", "\\u007f"); // TOML's only difference
  const list = (ids) => `[${ids.map(quoted).join(", ")}]`;
  const shelves = [...Map.groupBy(pins, ({ about }) => about)].map(([about, own]) => `${quoted(about)} = ${list(own.map(({ item }) => item))}\n`);
  return new File([`[rules]\nexclude = ${list(hidden)}\n\n[rules.pins]\n`, ...shelves], "rules.toml");
}

export function download(file) {
  el("a", { href: URL.createObjectURL(file), download: file.name }).click();
}
