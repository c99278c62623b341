// Plain words for what the model calls by technical names.

export const columnName = (name) => name.replaceAll("_", " ");
export const signalName = (name, { plain_names }) => (Object.hasOwn(plain_names, name) ? plain_names[name] : columnName(name));
export const capitalized = (text) => text.replace(/^./u, (letter) => letter.toUpperCase());
export const number = (value, options) => value.toLocaleString("en", options);
export const percent = (share, options) => number(share, { style: "percent", ...options });
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
export const nameOf = (item) => item.title ?? item.id;

const SHELVES = {
  similar: "Similar items",
  together: "Bought together",
  recommend: "For you",
  again: "Buy again",
  trending: "Popular now",
  audience: "Customers who may want it",
  similar_users: "Similar customers",
};

export const shelfName = (name) => SHELVES[name] ?? capitalized(columnName(name));
