// A person's verdicts on pairs of items. They stay in this browser until they are downloaded.

const KEY = "suchlike-marks";
// What a spreadsheet would run. Escaping an id would change it, so such marks go out as JSON.
const FORMULA = /^[\t\r]|(?:^[\s\x00]*|[;\t\r\n][ "\x00]*)(?:[=@\uff1d\uff20]|[+\-\uff0b\uff0d].*[^0-9.])/s;

// Read afresh each time, or two tabs would overwrite each other's marks.
const read = () => new Map(JSON.parse(localStorage.getItem(KEY) ?? "[]"));
const keyOf = (item, other) => JSON.stringify([item, other]);

export const count = () => read().size;
export const get = (item, other) => read().get(keyOf(item, other));
export const clear = () => localStorage.removeItem(KEY);

/** `label` is 1 for right and 0 for wrong. Giving the same one again takes the mark away. */
export function toggle(item, other, label) {
  const marks = read();
  if (marks.get(keyOf(item, other)) === label) marks.delete(keyOf(item, other));
  else marks.set(keyOf(item, other), label);
  localStorage.setItem(KEY, JSON.stringify([...marks]));
}

/** The marks as a labels file for `fit --labels`. */
export function asFile() {
  const rows = [...read()].map(([pair, label]) => [...JSON.parse(pair), label]);
  if (rows.flat().some((cell) => FORMULA.test(cell))) {
    const lines = rows.map(([item, similar_item, label]) => JSON.stringify({ item, similar_item, label }));
    return new File([lines.join("\n"), "\n"], "marks.jsonl");
  }
  const quoted = (id) => `"${id.replaceAll('"', '""')}"`;
  const lines = rows.map(([item, other, label]) => `${quoted(item)},${quoted(other)},${label}\n`);
  return new File(["item,similar_item,label\n", ...lines], "marks.csv");
}
