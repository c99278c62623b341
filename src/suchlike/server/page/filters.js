// Filter controls. They offer the catalogue's own columns and values, and apply only what it has.

import { amend, change, state } from "./address.js";
import { GROUPING_KINDS } from "./cards.js";
import { debounced, el, isolated, present } from "./dom.js";
import { get, refused } from "./server.js";
import { columnName, counted } from "./words.js";

const SYMBOLS = {
  "=": "is", "!=": "is not", "~": "contains", "!~": "does not contain",
  ">=": "is at least", "<=": "is at most", ">": "is above", "<": "is below",
};

function symbolsFor(kind) {
  if (GROUPING_KINDS.includes(kind)) return ["=", "!="];
  if (["number", "date"].includes(kind)) return [">=", "<=", "="];
  return kind.endsWith("text") ? ["~", "!~"] : [];
}

function parts(condition) {
  const [, column, symbol, value] = condition.match(/^(.+?)\s*(!=|!~|<=|>=|<|>|~|==?)\s*(.*)$/s);
  return { condition, column, symbol: symbol.replace("==", "="), value };
}

function inWords(condition) {
  const { column, symbol, value } = parts(condition);
  return [isolated(columnName(column)), ` ${SYMBOLS[symbol]} `, isolated(value.replaceAll("|", " or "))];
}

const add = (condition) => change({ only: [...new Set([...state().only, condition])] });
const remove = (condition) => change({ only: state().only.filter((each) => each !== condition) });

async function refusalsOf(only) {
  const answer = only.length ? await get("check-conditions", { only }).catch(refused) : [];
  return answer.fault ? only.map((condition) => ({ condition, error: answer.fault.message, nearest: [] })) : answer;
}

/** Takes the conditions that the server refuses out of the address, as a link may hold any. */
export async function dropRefused(now) {
  const refusals = await refusalsOf(now.only);
  now.only = now.only.filter((each) => !refusals.some(({ condition }) => condition === each));
  if (refusals.length) amend({ only: now.only });
  return refusals;
}

const explained = ({ error, nearest }) => el("p", {}, "Not applied. ", error, nearest.length > 0 && " Did you mean ",
  nearest.map((condition) => el("button", { class: "chip", click: () => add(condition) }, inWords(condition))));

/** One of an item's values, which filters its shelves when it is pressed. */
export function valueChip(column, value, { now }) {
  const condition = `${column}=${value}`, isOn = now.only.includes(condition);
  return el("button", {
    id: `value-${encodeURIComponent(condition)}`, class: "chip", title: "Show only these", "aria-pressed": String(isOn),
    click: () => (isOn ? remove : add)(condition),
  }, isolated(value));
}

/** As the server reads them: several with = on one column mean any of those, and all else must hold. */
function applied(only) {
  const groups = Map.groupBy(only.map(parts), ({ condition, column, symbol }) => (symbol === "=" ? column.toLowerCase() : condition));
  const joined = (list, word) => list.map((each, at) => [at > 0 && el("span", { class: "joint" }, ` ${word} `), each]);
  const chip = ({ condition }) => el("button", { class: "chip on", title: "Remove this filter", click: () => remove(condition) },
    el("span", { class: "unseen" }, "Remove the filter "), inWords(condition), el("span", { "aria-hidden": "true" }, " ×"));
  return el("div", { class: "applied" },
    joined([...groups.values()].map((group) => el("span", { class: "group" }, joined(group.map(chip), "or"))), "and"));
}

export function filterBar({ info, now, refusals }) {
  const columns = Object.keys(info.columns).filter((name) => symbolsFor(info.columns[name]).length);
  if (!columns.length && !now.only.length && !refusals.length) return null;
  const column = el("select", { id: "column", "aria-label": "Column" }, columns.map((name) => el("option", { value: name }, columnName(name))));
  const symbol = el("select", { id: "symbol", "aria-label": "Comparison" });
  const value = el("input", { id: "value", "aria-label": "Value", list: "values", dir: "auto", required: "", maxlength: 200, autocomplete: "off" });
  const values = el("datalist", { id: "values" });
  const faults = el("div", { class: "refusals", role: "status" }, refusals.map(explained));

  async function offerValues() {
    const name = column.value;
    const found = GROUPING_KINDS.includes(info.columns[name]) ? await get("values", { column: name, q: value.value, n: 50 }).catch(() => []) : [];
    if (name === column.value) values.replaceChildren(...found.map((each) => el("option", { value: each.value }, counted(each.items, "item"))));
  }

  function chooseColumn() {
    const kind = info.columns[column.value];
    symbol.replaceChildren(...symbolsFor(kind).map((each) => el("option", { value: each }, SYMBOLS[each])));
    value.value = "";
    value.type = kind === "date" ? "date" : "text";
    value.placeholder = GROUPING_KINDS.includes(kind) ? "Choose or type" : kind === "number" ? "A number" : "A word";
  }

  async function submit(event) {
    event.preventDefault();
    const condition = `${column.value}${symbol.value}${value.value.trim()}`;
    const found = await refusalsOf([condition]).catch(() => []); // the view then tells of the outage
    faults.replaceChildren(...present(found.map(explained)));
    if (!found.length) add(condition);
  }

  if (columns.length) {
    const last = now.only.length ? parts(now.only.at(-1)).column : null;
    column.value = columns.includes(last) ? last : columns.find((name) => GROUPING_KINDS.includes(info.columns[name])) ?? columns[0];
    chooseColumn();
  }
  column.addEventListener("change", chooseColumn);
  value.addEventListener("focus", offerValues);
  value.addEventListener("input", debounced(offerValues));
  return el("div", { class: "filters" },
    columns.length > 0 && el("form", { submit, "aria-label": "Filter" },
      el("span", { class: "soft" }, "Show only where"), column, symbol, value, values, el("button", { id: "apply" }, "Apply")),
    now.only.length > 0 && applied(now.only),
    faults);
}
