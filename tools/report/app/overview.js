// The first screen, and the views of the whole: the log, the monitor and the reasons.

const MOST_PLOTTED = 40;
const cellLink = (index, place) => link(index.cells[place].name, address(`cell/${place}`));
const numbered = (cells) => cells.map((cell, place) => ({ ...cell, place }));

function overviewView(main, index) {
  const [first, ...rest] = index.verdict;
  add(main, "section", { class: `verdict ${index.tone}` }, add(null, "h1", {}, first), add(null, "p", {}, rest.join(" ")));
  const asked = [
    ...index.boundaries.map(({ sentences }) => sentences[0]),
    ...index.searches.map(searchSentence),
  ];
  if (index.attention.length || asked.length) {
    add(main, "h2", {}, "Look at these first");
    const list = add(main, "ul", { class: "marks", id: "attention" });
    for (const text of asked) add(list, "li", {}, link(text, address("questions")));
    for (const { tone, cell, text } of index.attention) add(list, "li", { class: tone }, cellLink(index, cell), ": ", text);
  }
  const cells = numbered(index.cells);
  const counted = cells.filter((cell) => cell.interval);
  if (counted.length) safetySection(main, index, counted);
  const watched = cells.filter((cell) => cell.watched);
  if (watched.length) {
    add(main, "h2", {}, "Only watched");
    const columns = ["What it is", "Frames", "Warned", "Causes"].map((title, at) => [title, (cell) => cell.watched[at]]);
    table(main, "watched", [["Cell", (cell) => cell.name, (_, cell) => cellLink(index, cell.place)], ...columns], watched);
  }
}

function safetySection(main, index, cells) {
  add(main, "h2", {}, "Safety");
  const shown = cells.filter((cell) => cell.episodes);
  if (shown.length > MOST_PLOTTED) shown.sort((one, other) => one.estimate - other.estimate).splice(MOST_PLOTTED);
  const common = { y: shown.map((_, row) => row), customdata: shown.map((cell) => cell.place), mode: "markers" };
  const estimates = shown.map((cell) => cell.estimate);
  const traces = [
    {
      ...common,
      name: "safety, with its interval",
      x: estimates,
      error_x: errorBars(estimates, shown.map((cell) => cell.interval)),
      marker: { color: colour("accent"), size: 9 },
      text: shown.map((cell) => `${cell.safe} of ${cell.episodes} safe: ${cell.shown}`),
      hoverinfo: "text",
    },
    {
      ...common,
      name: "share that arrived",
      x: shown.map((cell) => cell.completion),
      marker: { color: colour("doubtful"), symbol: "x-thin", size: 8, line: { width: 2, color: colour("doubtful") } },
      hovertemplate: "%{x:.1%} arrived<extra></extra>",
    },
  ];
  const layout = {
    height: 90 + 24 * shown.length,
    xaxis: axis("probability", { range: [-0.03, 1.03] }),
    yaxis: rowAxis(shown.map((cell) => cell.name)),
  };
  const holder = add(main, "div", { style: `height: ${layout.height}px` });
  const open = (place) => go(address(`cell/${place}`));
  plotly().then(() => holder.isConnected && plot(holder, "Safety and completion of each cell", traces, layout, open));
  if (shown.length < cells.length) note(main, `The plot has ${shown.length} of ${cells.length} cells, the weakest among them.`);
  table(main, "cells", [
    ["Cell", (cell) => cell.name, (_, cell) => cellLink(index, cell.place)],
    ["Safe", (cell) => cell.safe, (safe, cell) => `${safe}/${cell.episodes}`],
    ["Estimate", (cell) => cell.estimate, (share) => share.toFixed(3)],
    ["Interval", (cell) => cell.shown],
    ["Completed", (cell) => cell.completion, percent],
    ["Stopped", (cell) => cell.stop_rate, percent],
    ["Remark", (cell) => cell.remark, (text) => add(null, "span", { class: "mark doubtful" }, text)],
  ], cells);
  for (const text of [index.caption, ...index.notes]) note(main, text);
  index.tables.forEach((one, number) => textTable(main, `safety${number}`, one));
}

const EVENT = { cell: 0, index: 1, episode: 2, step: 3, time: 4, kind: 5, cause: 6, along: 7, gap: 8, outcome: 9, explained: 10 };

function eventTable(parent, index, events, named) {
  const field = (name) => (event) => event[EVENT[name]];
  const opening = (episode, event) => link(episode, episodeAddress(event[EVENT.cell], event[EVENT.index], event[EVENT.step]));
  table(parent, "events", [
    ["Episode", field("episode"), opening],
    ...(named ? [["Cell", (event) => index.cells[event[EVENT.cell]].name]] : []),
    ["Time (s)", field("time"), (time) => time.toFixed(2)],
    ["Event", field("kind"), (kind) => add(null, "span", { class: `mark ${kind}` }, kind)],
    ["Cause", field("cause")],
    ["Along (m)", field("along"), (metres) => metres.toFixed(1)],
    ["Nearest thing (m)", field("gap"), (metres) => metres.toFixed(1)],
    ["Outcome", field("outcome")],
    ["Explained", (event) => (event[EVENT.explained] ? "yes" : "")],
  ], events);
}

async function logView(main, index, query) {
  const log = await resource("log");
  add(main, "h1", {}, "Warnings and failures");
  const controls = add(main, "div", { class: "controls" });
  const filters = { cell: "Cell", kind: "Event", cause: "Cause", outcome: "Outcome" };
  for (const [name, label] of Object.entries(filters)) {
    const values = [...new Set(log.events.map((event) => event[EVENT[name]]))].filter((value) => value !== "");
    const options = values.slice(0, 500).map((value) => [value, name === "cell" ? index.cells[value].name : value]);
    const change = (value) => go(address("log", { ...here().query, [name]: value, "events.page": null }));
    choice(controls, label, [["", "any"], ...options], query[name] ?? "", change);
  }
  const asked = Object.keys(filters).filter((name) => query[name]);
  eventTable(main, index, log.events.filter((event) => asked.every((name) => `${event[EVENT[name]]}` === query[name])), true);
  if (log.isCut) note(main, "There are more than this page lists. Failures come first, then the worst warnings.");
}

function monitorView(main, index) {
  add(main, "h1", {}, "How well the monitor warns");
  sections(main, "monitor", index.monitor);
  const places = [...new Set(index.distances.map(({ cell }) => cell))].slice(0, MOST_PLOTTED);
  if (!places.length) return;
  add(main, "h2", {}, "Warnings against distance");
  const traces = ["slow", "standard", "severe"].map((level, order) => {
    const own = index.distances.filter((one) => one.level === level && places.includes(one.cell));
    const dots = own.flatMap(({ cell, metres }) => metres.map((metre) => [metre, places.indexOf(cell) + 0.22 * (order - 1), cell]));
    const marker = { color: colour(level), opacity: 0.6 };
    return { ...xy(dots), customdata: dots.map((dot) => dot[2]), name: level, mode: "markers", marker, hovertemplate: "%{x} m" };
  });
  const layout = {
    height: 100 + 44 * places.length,
    xaxis: axis("metres to the nearest thing, at each episode's first warning of a level", { rangemode: "tozero" }),
    yaxis: rowAxis(places.map((place) => index.cells[place].name)),
  };
  plot(main, "Warnings against distance", traces, layout, (place) => go(address(`cell/${place}`)));
}

function reasonsView(main, index) {
  add(main, "h1", {}, "Why the network steers and warns");
  sections(main, "reasons", index.reasons);
  if (index.decisionMaps.length) add(main, "h2", {}, "How often each part of the frame is in a proved explanation");
  for (const { title, values } of index.decisionMaps) {
    add(main, "h3", {}, title);
    const trace = { type: "heatmap", z: values, zmin: 0, zmax: 1, colorscale: "Viridis", colorbar: { title: { text: "share" } } };
    const axes = { xaxis: axis("column", { constrain: "domain" }), yaxis: axis("row", { scaleanchor: "x", autorange: "reversed" }) };
    plot(main, title, [trace], { ...axes, height: 300, width: 480, showlegend: false });
  }
}
