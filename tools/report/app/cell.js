// One cell: where on its road things happen, and its episodes. Choosing a place narrows the tables to it.

const SHADES = ["#fde9a9", "#fdcf72", "#fbaa4b", "#f57c32", "#e04e27", "#bb2424", "#8a0c2b", "#560a32"];

function hexagons(map, values, top) {
  const corner = (turn) => [Math.cos((Math.PI * (turn + 0.5)) / 3), Math.sin((Math.PI * (turn + 0.5)) / 3)];
  const corners = [0, 1, 2, 3, 4, 5].map(corner);
  const outlines = [[], ...SHADES.map(() => [])];
  map.centres.forEach(([x, y], at) => {
    const shade = values[at] ? Math.min(Math.ceil((SHADES.length * values[at]) / top), SHADES.length) : 0;
    outlines[shade].push(...corners.map(([dx, dy]) => [x + map.radius * dx, y + map.radius * dy]), null);
  });
  const fills = [`${colour("dim")}55`, ...SHADES];
  return outlines.map((points, shade) => shape(points, "driven, with none", fills[shade], { showlegend: !shade }));
}

function mapPlot(parent, place, cell, layer, chosen, choose) {
  const { map } = cell;
  const [title, scale, values] = map.layers[layer];
  const top = values.reduce((most, value) => Math.max(most, value ?? 0), 0) || 1;
  const every = 10 * Math.ceil((map.routeAlong.at(-1) ?? 0) / 120);
  const ticks = map.routeAlong.flatMap((metres, at) =>
    !at || Math.floor(metres / every) > Math.floor(map.routeAlong[at - 1] / every) ? [at] : []);
  const labelled = beside(map.route, (cell.road.edges?.[1] ?? cell.road.halfWidth ?? 0) + 1.8);
  const stretch = map.route.filter((_, at) => chosen && map.routeAlong[at] >= chosen[0] && map.routeAlong[at] <= chosen[1]);
  const steps = SHADES.flatMap((shade, at) => [[at / SHADES.length, shade], [(at + 1) / SHADES.length, shade]]);
  const colorbar = { title: { text: escaped(scale), side: "right" }, thickness: 12 };
  const traces = [
    ...roadTraces(map.route, cell.road),
    ...hexagons(map, values, top),
    shape([...beside(stretch, -3), ...beside(stretch, 3).reverse()], "the place chosen", `${colour("accent")}44`),
    {
      ...xy(map.centres),
      mode: "markers",
      marker: { opacity: 0, color: values, cmin: 0, cmax: top, colorscale: steps, colorbar },
      customdata: map.along,
      hovertemplate: `%{customdata} m along: %{marker.color:.3f}<extra></extra>`,
      showlegend: false,
    },
    { ...xy(ticks.map((at) => labelled[at])), text: ticks.map((at) => `${every * Math.round(map.routeAlong[at] / every)} m`), mode: "text", hoverinfo: "skip", showlegend: false },
    { ...xy(map.stops), name: "stopped", mode: "markers", marker: { color: colour("accent"), size: 5 }, hoverinfo: "skip" },
    { ...xy(map.failures), name: "failed: click to watch", mode: "markers", marker: { color: colour("ink"), symbol: "x", size: 8 }, customdata: map.failed.map((at) => [at]), hoverinfo: "name", hoverlabel: { namelength: -1 } },
  ];
  const span = (side) => map.centres.reduce((most, at) => Math.max(most, at[side]), 0) - map.centres.reduce((least, at) => Math.min(least, at[side]), 0);
  const height = Math.round(Math.min(Math.max((1100 * (span(1) + 14)) / (span(0) + 14), 200), 440));
  const pick = (data) => (Array.isArray(data) ? go(episodeAddress(place, data[0])) : data != null && choose(data));
  plot(parent, `${title}, on a map`, traces, { ...mapAxes(), height }, pick);
}

function routePlot(parent, cell, choose) {
  const x = cell.segments.map(({ begins }) => begins + cell.segment / 2);
  const bars = (name, tone) => ({
    type: "bar",
    name: `${name} there`,
    x,
    y: cell.segments.map((segment) => segment[name]),
    customdata: x,
    marker: { color: colour(tone) },
    hovertemplate: `%{y:.1%} ${name}<extra></extra>`,
  });
  const layout = { height: 170, xaxis: axis("metres along the route"), yaxis: axis("of all episodes", { tickformat: ".0%", rangemode: "tozero" }) };
  plot(parent, "Warnings and failures along the route", [bars("warned", "standard"), bars("failed", "bad")], layout, choose);
}

async function cellView(main, index, query, place) {
  const [cell, log] = await Promise.all([resource(`cell/${place}`), resource("log")]);
  const about = index.cells[place];
  const from = query.from ? Number(query.from) : null;
  const chosen = from == null ? null : [from, from + cell.segment];
  const placed = (metres) => address(`cell/${place}`, { layer: query.layer, from: metres == null ? null : cell.segment * Math.floor(Math.max(metres, 0) / cell.segment) });
  const choose = (metres) => go(placed(metres));
  add(main, "h1", {}, about.name);
  if (about.interval) {
    const arrived = about.completion == null ? "" : ` The car arrived in ${percent(about.completion)}.`;
    add(main, "p", {}, `${about.safe} of ${about.episodes} episodes were safe: a probability of ${about.shown}.${arrived}`);
  }
  for (const text of [...cell.factors, ...cell.notes]) add(main, "p", {}, text);
  if (cell.map) {
    const { layers } = cell.map;
    const layer = [query.layer, "warnings", "visits"].find((name) => Object.hasOwn(layers, name));
    const options = Object.entries(layers).map(([name, [title]]) => [name, title]);
    choice(add(main, "div", { class: "controls" }), "Map of", options, layer, (name) => go(address(`cell/${place}`, { ...here().query, layer: name })));
    mapPlot(main, place, cell, layer, chosen, choose);
  } else {
    note(main, "There is no map: the log has no poses, or the file had no room. Raise --maps, or use --serve.");
  }
  if (cell.segments.length) routePlot(main, cell, choose);
  if (cell.weakest.length) {
    add(main, "h2", {}, "Weakest places");
    table(main, "places", [
      ["Along the route", (own) => own.begins, (begins) => link(`${begins} to ${begins + cell.segment} m`, placed(begins))],
      ["Episodes failing", (own) => own.failed, percent],
      ["Episodes warned", (own) => own.warned, percent],
    ], cell.weakest);
  }
  const isThere = (event) => !chosen || (event[EVENT.along] >= (from || -Infinity) && event[EVENT.along] < chosen[1]);
  add(main, "h2", {}, chosen ? `Warnings that rose and failures, ${chosen[0]} to ${chosen[1]} m along` : "Warnings and failures");
  if (chosen) add(main, "p", {}, link("Show the whole route", placed(null)));
  eventTable(main, index, log.events.filter((event) => event[EVENT.cell] === place && isThere(event)), false);
  add(main, "h2", {}, "Episodes");
  table(main, "episodes", [
    ["Episode", (row) => row[2], (episode, row) => link(episode, episodeAddress(place, row[1]))],
    ["Outcome", (row) => row[3]],
    ["Length (s)", (row) => row[4]],
    ["Warnings", (row) => row[5]],
  ], log.episodes.filter((row) => row[0] === place));
  const weak = cell.weakest.find(({ begins }) => begins === from) ?? cell.weakest[0];
  command(main, "To gather training data here:", weak?.command || cell.command);
}
