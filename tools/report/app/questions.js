// Boundaries, searches and comparisons.

const searchSentence = ({ name, trials, groups }) =>
  `The search ${name} found ${trials.filter((trial) => trial[1]).length} failures in ${trials.length} episodes, of ${groups.length} kind(s).`;

function boundarySection(main, index, { key, delta, limit, sentences, lines, names }) {
  add(main, "h2", {}, `Up to what ${key} is it safe?`);
  for (const text of sentences) add(main, "p", {}, text);
  const traces = lines.map((line, number) => {
    const cells = line.map(({ cell }) => index.cells[cell]);
    const y = cells.map((cell) => cell.estimate);
    return {
      name: shortened(names[number] || "safety, with its interval"),
      mode: "markers",
      x: line.map(({ value }) => value),
      y,
      error_y: errorBars(y, cells.map((cell) => cell.interval)),
      customdata: line.map(({ cell }) => cell),
      text: cells.map((cell) => `${cell.safe} of ${cell.episodes} safe`),
      hoverinfo: "x+text",
      marker: { size: 9 },
    };
  });
  const rule = (name, tone, ends) => ({ type: "line", name, showlegend: true, line: { color: colour(tone), dash: "dash", width: 1 }, ...ends });
  const shapes = [rule(`delta ${delta}`, "dim", { xref: "paper", x0: 0, x1: 1, y0: delta, y1: delta })];
  if (limit != null) shapes.push(rule(`limit ${limit}`, "good", { yref: "paper", y0: 0, y1: 1, x0: limit, x1: limit }));
  const layout = { height: 300, shapes, xaxis: axis(escaped(key)), yaxis: axis("probability of safety", { range: [-0.04, 1.04] }) };
  plot(main, `Safety against ${key}`, traces, layout, (place) => go(address(`cell/${place}`)));
}

function searchSection(main, search, id, query) {
  const { keys, trials, groups } = search;
  add(main, "h2", {}, "What makes it fail?");
  add(main, "p", {}, `${searchSentence(search)} They were sought out, so that is no rate.`);
  const titles = ["episode", ...keys];
  const controls = add(main, "div", { class: "controls" });
  const sides = [["Across", keys.length > 1 ? 1 : 0], ["Up", keys.length > 1 ? 2 : 1]].map(([label, usual]) => {
    const name = `${id}.${label.toLowerCase()}`;
    const chosen = titles[query[name]] ? Number(query[name]) : usual;
    choice(controls, label, [...titles.entries()], chosen, (value) => go(address("questions", { ...here().query, [name]: value })));
    return chosen;
  });
  const traces = [["safe", false, "accent", "circle-open"], ["failed", true, "bad", "x"]].map(([name, failed, tone, symbol]) => {
    const own = [...trials.entries()].filter(([, trial]) => trial[1] === failed);
    const points = own.map(([number, trial]) => sides.map((side) => (side ? trial[side + 1] : number)));
    return { ...xy(points), name, mode: "markers", marker: { color: colour(tone), symbol, size: 8 }, customdata: own.map(([, [cell]]) => cell) };
  });
  const [xaxis, yaxis] = sides.map((side) => axis(escaped(titles[side])));
  plot(main, "The episodes of the search", traces, { height: 320, xaxis, yaxis }, (cell) => go(episodeAddress(cell, 0)));
  table(main, id, [
    ["What happened", (group) => group.description],
    ["Episodes", (group) => group.count],
    ["The mildest", (group) => group.values, (values, group) => link(values, episodeAddress(group.cell, 0))],
  ], groups);
}

function comparisonSection(main, pairs, query) {
  add(main, "h2", {}, "Which is better?");
  const called = ({ name, sides }) => `${name}: ${sides[1]} less ${sides[0]}`;
  const shown = pairs.slice(0, MOST_PLOTTED);
  const x = shown.map((pair) => pair.difference);
  const rows = shown.map((_, row) => row);
  const trace = { name: "on the same episodes, with its interval", mode: "markers", x, y: rows, customdata: rows, hoverinfo: "x", error_x: errorBars(x, shown.map((pair) => pair.interval)), marker: { color: colour("accent"), size: 9 } };
  const xaxis = axis("difference in the probability of safety", { range: [-1.04, 1.04], zeroline: true, zerolinecolor: colour("dim") });
  const opening = (pair) => address("questions", { ...query, pair, "differing.page": null });
  plot(main, "Differences in safety", [trace], { height: 90 + 26 * shown.length, xaxis, yaxis: rowAxis(shown.map(called)) }, (pair) => go(opening(pair)));
  table(main, "pairs", [
    ["Pair", called, (text, pair) => link(text, opening(pairs.indexOf(pair)))],
    ["Episodes", (pair) => pair.episodes],
    ["Safety", (pair) => pair.difference, (_, pair) => pair.safety],
    ["Completion", (pair) => pair.completion],
    ["Finding", (pair) => pair.finding],
  ], pairs);
  const pair = pairs[query.pair] ?? pairs[0];
  add(main, "h3", {}, `Episodes that ended differently in ${pair.name}`);
  const side = (name, at) => [name, (row) => row[at].replaceAll("_", " "), (outcome, row) => link(`${outcome} (episode ${row[at + 4]})`, episodeAddress(...row[at + 2]))];
  table(main, "differing", pair.sides.map(side), pair.differing);
}

function questionsView(main, index, query) {
  add(main, "h1", {}, "Questions");
  for (const boundary of index.boundaries) boundarySection(main, index, boundary);
  index.searches.forEach((search, number) => searchSection(main, search, `search${number}`, query));
  if (index.comparisons.length) comparisonSection(main, index.comparisons, query);
}
