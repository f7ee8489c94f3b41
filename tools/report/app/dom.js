// Making elements, and addresses. Text only ever goes in as text.

function add(parent, tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children);
  parent?.append(element);
  return element;
}

const escaped = (text) => String(text).replace(/[&<>"]/g, (sign) => `&#${sign.codePointAt(0)};`);
const percent = (share) => (share == null ? "" : `${(100 * share).toFixed(1)}%`);
const note = (parent, text) => add(parent, "p", { class: "dim" }, text);
const link = (text, href) => add(null, "a", { href }, String(text));

function address(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
  return `#/${path}${given.size ? `?${given}` : ""}`;
}

function here() {
  const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, query: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

// A change within a view is kept in its address, without a new entry in the history.
function remember(changes) {
  const { path, query } = here();
  history.replaceState(history.state, "", address(path, { ...query, ...changes }));
}

function go(href) {
  location.hash = href;
}

function choice(parent, label, options, chosen, change) {
  const select = add(null, "select", { change: () => change(select.value), "aria-label": label });
  for (const [value, text] of options) add(select, "option", { value, selected: String(value) === String(chosen) }, text);
  add(parent, "label", {}, `${label} `, select);
}

function command(parent, purpose, words) {
  if (!words) return;
  note(parent, purpose);
  add(parent, "code", { class: "command" }, words);
}
