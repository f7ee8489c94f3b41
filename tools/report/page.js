"use strict";
// Everything from a run reaches the page through textContent or an attribute, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const KINDS = ["end", "slow", "standard", "severe", "failure"];
const PAGE = 200;
const UNKNOWN = 255;
const PLOT = { left: 190, width: 900, height: 44, gap: 14 };

function add(parent, tag, attributes = {}, text = "") {
  const drawn = tag === "svg" || parent instanceof SVGElement;
  const child = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

for (const section of document.querySelectorAll("section")) {
  add(document.querySelector("nav"), "a", { href: `#${section.id}` }, section.querySelector("h2").textContent);
}
byId("map-choice")?.addEventListener("change", ({ target }) => {
  document.querySelectorAll(".maps").forEach((maps, place) => (maps.hidden = place !== target.selectedIndex));
});

// The log

const signalField = (name) => `signal ${name}`;
const SIGNALS = new Map(Object.values(data.cells).flatMap((cell) => cell.signals));
const UNMEASURED = Object.fromEntries([...SIGNALS.keys()].map((name) => [signalField(name), null]));
const events = data.events.map(([place, at, step, kind, cause, along, gap, signals, more]) => {
  const own = data.cells[place];
  return {
    place, at, step, kind, along, gap, own, ...more,
    ...UNMEASURED,
    ...Object.fromEntries(own.signals.map(([name], index) => [signalField(name), signals[index]])),
    cell: own.name,
    episode: own.episodes[at],
    outcome: own.outcomes[at],
    time: own.timed ? step / own.rate : null,
    event: kind === 0 && more.explained ? "explained" : KINDS[kind],
    cause: own.alerts[cause] ?? cause,
  };
});
const COLUMNS = [
  // field, heading, decimals
  ["cell", "Cell"], ["episode", "Episode", 0], ["time", "Time (s)", 2], ["event", "Event"], ["cause", "Cause"],
  ["along", "Along (m)", 1], ["gap", "Obstacle (m)", 1],
  ...[...SIGNALS].map(([name, label]) => [signalField(name), label, 3]),
  ["outcome", "Outcome"],
].filter(([field]) => events.some((event) => event[field] !== null && event[field] !== ""));
const FILTERS = ["cell", "event", "cause", "outcome"];
const order = { field: null, sign: 1 };
let limit = PAGE;

function compare(one, other) {
  const field = order.field === "event" ? "kind" : order.field;
  const [a, b] = [one[field], other[field]];
  if (a === null || b === null) return (a === null) - (b === null);
  return order.sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
}
const collator = new Intl.Collator(undefined, { numeric: true });

function list() {
  const words = byId("filter-text").value.trim().toLowerCase();
  const wanted = FILTERS.map((field) => [field, byId(`filter-${field}`).value]).filter(([, value]) => value);
  const needed = ["frames", "explained"].filter((field) => byId(`filter-${field}`).checked);
  const found = events.filter((event) =>
    wanted.every(([field, value]) => event[field] === value) &&
    needed.every((field) => event[field]) &&
    (!words || String(event.episode) === words || FILTERS.some((field) => event[field].toLowerCase().includes(words))));
  if (order.field) found.sort(compare);

  const body = byId("events").tBodies[0];
  body.replaceChildren();
  for (const event of found.slice(0, limit)) {
    const row = add(body, "tr", { class: `level${event.kind}`, tabindex: 0 });
    for (const [field, , decimals] of COLUMNS) {
      const value = event[field];
      const alignment = decimals === undefined ? "text" : "";
      add(row, "td", { class: field === "event" ? field : alignment }, typeof value === "number" ? value.toFixed(decimals) : value ?? "");
    }
    row.addEventListener("click", () => show(event, row));
    row.addEventListener("keydown", ({ key }) => key === "Enter" && show(event, row));
  }
  const cut = data.total > events.length ? ` The log holds ${events.length} of ${data.total}; steerwatch export has all.` : "";
  byId("count").textContent = events.length
    ? `${Math.min(limit, found.length)} of ${found.length} events shown. Click one for its timeline and frames.${cut}`
    : "There were no warnings and no failures.";
  byId("more").hidden = found.length <= limit;
}

for (const [field, heading, decimals] of COLUMNS) {
  const head = add(byId("events").tHead.rows[0], "th", { class: decimals === undefined ? "text" : "wrap" });
  add(head, "button", {}, heading);
  head.addEventListener("click", () => {
    Object.assign(order, { field, sign: order.field === field ? -order.sign : 1 });
    for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
    list();
  });
}
for (const field of FILTERS) {
  add(byId(`filter-${field}`), "option", { value: "" }, "all");
  for (const value of new Set(events.map((event) => event[field]))) {
    if (value) add(byId(`filter-${field}`), "option", { value }, value);
  }
}
byId("filters").addEventListener("input", () => {
  limit = PAGE;
  list();
});
byId("more").addEventListener("click", () => {
  limit += 5 * PAGE;
  list();
});
list();

// One event

function show(event, row) {
  document.querySelector(".chosen")?.classList.remove("chosen");
  row.classList.add("chosen");
  const detail = byId("detail");
  detail.replaceChildren();
  const when = event.own.timed ? `${event.time.toFixed(2)} s (step ${event.step})` : `point ${event.step + 1}`;
  const isWarning = !["end", "failure"].includes(KINDS[event.kind]);
  const cause = event.cause ? `, ${isWarning ? "" : "warning: "}${event.cause}` : "";
  add(detail, "h3", {}, `${event.cell}, episode ${event.episode}: ${event.event} at ${when}${cause}`);
  if (event.rule) {
    const [target, rule] = event.rule;
    add(detail, "p", { class: "rule" }, rule ? `Rule that applied: ${target} because ${rule}` : `No rule for ${target} covers this.`);
  }
  drawFrames(detail, event);
  for (const { method, statement, pictures } of event.explained ?? []) {
    add(detail, "p", { class: "statement" }, `${method.toUpperCase()}: ${statement}`);
    const strip = add(detail, "div", { class: "strip overlays" });
    for (const [caption, source] of pictures) addPicture(strip, source, caption);
    if (!pictures.length) add(strip, "p", { class: "dim" }, "The page had no room for this overlay.");
  }
  drawTimeline(detail, event);
  for (const [purpose, command] of event.own.commands) {
    add(detail, "p", { class: "dim" }, purpose);
    add(detail, "code", { class: "command" }, `${command} ${event.episode}`);
  }
  detail.scrollIntoView({ block: "nearest" });
}

function addPicture(strip, source, caption, kind = "") {
  const figure = add(strip, "figure", { class: kind });
  const picture = add(figure, "div", { class: "picture" });
  add(picture, "img", { src: source, alt: caption });
  add(figure, "figcaption", {}, caption);
  return picture;
}

function drawFrames(detail, event) {
  if (!event.frames && event.own.timed) {
    add(detail, "p", { class: "dim" }, "These frames are not in the page. The first command below shows those that the log kept.");
  }
  const strip = add(detail, "div", { class: `strip level${event.kind}` });
  for (const step of event.frames ?? []) {
    const now = step === event.step;
    const source = data.frames[`${event.place}/${event.episode}/${step}`];
    const picture = addPicture(strip, source, `${(step / event.own.rate).toFixed(2)} s`, now ? "now" : "");
    if (now && event.region) {
      const [left, top, right, bottom] = event.region.map((share) => 100 * share);
      const style = `left:${left}%; top:${top}%; width:${right - left}%; height:${bottom - top}%`;
      add(picture, "div", { class: "region", style });
    }
  }
}

function drawTimeline(detail, { own, at, step }) {
  const { left, width, height, gap } = PLOT;
  const points = own.points[at];
  const steps = own.steps[at];
  const first = own.points.slice(0, at).reduce((sum, count) => sum + count, 0);
  const bytes = (name) => Array.from(atob(own.series[name].bytes).slice(first, first + points), (c) => c.charCodeAt(0));
  const names = Object.keys(own.series).filter((name) => own.series[name].label !== null);
  const bottom = names.length * (height + gap) - gap;
  const svg = add(detail, "svg", { id: "timeline", role: "img", viewBox: `0 0 1100 ${bottom + 22}` });
  const x = (share) => left + width * share;

  names.forEach((name, row) => {
    const { label, unit, low, high, lines } = own.series[name];
    const top = row * (height + gap);
    const y = (share) => top + 2 + (height - 4) * (1 - share);
    add(svg, "rect", { class: "panel", x: left, y: top, width, height });
    add(svg, "text", { x: 0, y: top + height / 2 + (unit ? -2 : 4) }, label);
    if (unit) add(svg, "text", { x: 0, y: top + height / 2 + 12 }, `(${unit})`);
    for (const [value, level] of [[high, top + 10], [low, top + height]]) {
      add(svg, "text", { x: left - 4, y: level, "text-anchor": "end" }, Number(value.toPrecision(2)));
    }
    for (const [value, level] of lines) {
      const place = y((value - low) / (high - low));
      add(svg, "line", { class: `threshold level${level}`, x1: left, x2: left + width, y1: place, y2: place });
    }
    const path = bytes(name).map((byte, point, all) => byte === UNKNOWN ? "" :
      `${point && all[point - 1] !== UNKNOWN ? "L" : "M"}${x((point + 0.5) / points)} ${y(byte / (UNKNOWN - 1))}`);
    add(svg, "path", { class: "series", d: path.join("") });
  });

  const levels = own.series.warning ? bytes("warning") : [];
  for (let from = 0, to = 1; from < levels.length; from = to++) {
    while (levels[to] === levels[from]) to++;
    const band = { x: x(from / points), y: 0, width: (width * (to - from)) / points, height: bottom };
    if (levels[from]) add(svg, "rect", { class: `warned level${levels[from]}`, ...band });
  }
  const moment = x((step + 0.5) / steps);
  add(svg, "line", { class: "moment", x1: moment, x2: moment, y1: 0, y2: bottom });
  for (let tick = 0; tick <= 4; tick++) {
    const value = (steps * tick) / 4;
    const label = own.timed ? `${(value / own.rate).toFixed(1)} s` : `point ${Math.round(value)}`;
    add(svg, "text", { x: x(tick / 4), y: bottom + 16, "text-anchor": tick === 4 ? "end" : "middle" }, label);
  }
}
