// Plotly in the page's colours, and roads on it.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const shortened = (name) => escaped(name.length > 60 ? `${name.slice(0, 28)}…${name.slice(-30)}` : name);
const xy = (points) => ({ x: points.map((point) => point?.[0]), y: points.map((point) => point?.[1]) });
const axis = (title, more = {}) => ({
  title: { text: title, standoff: 6 },
  gridcolor: colour("line"),
  zeroline: false,
  automargin: true,
  ...more,
});

// It takes longer to start than all else, so the first screen does not wait for it.
let plotting;
const plotly = () => (plotting ??= library("plots").then((src) => new Promise((load) => add(document.head, "script", { src, load }))));

// `pick` gets the `customdata` of a point that is clicked, and the point.
function plot(parent, label, traces, layout, pick) {
  const element = add(parent, "div", { role: "img", "aria-label": label });
  const themed = {
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { color: colour("ink"), family: "system-ui, sans-serif", size: 12 },
    margin: { l: 10, r: 10, t: 30, b: 10 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    modebar: { bgcolor: "transparent", color: colour("dim") },
    hovermode: "closest",
    showlegend: true,
    ...layout,
  };
  const buttons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
  element.style.height = `${layout.height}px`;
  Plotly.newPlot(element, traces, themed, { responsive: true, displaylogo: false, modeBarButtons: buttons });
  if (pick) element.on("plotly_click", ({ points: [point] }) => pick(point.customdata, point));
  return element;
}

function errorBars(values, intervals) {
  const array = intervals.map(([, high], at) => high - values[at]);
  const arrayminus = intervals.map(([low], at) => values[at] - low);
  return { type: "data", symmetric: false, array, arrayminus, width: 0 };
}

// A row for each name, the first at the top.
const rowAxis = (names) =>
  axis("", { tickvals: names.map((_, row) => row), ticktext: names.map(shortened), range: [names.length - 0.5, -0.5] });

function beside(route, offset) {
  return route.map(([x, y], at) => {
    const [before, after] = [route[Math.max(at - 1, 0)], route[Math.min(at + 1, route.length - 1)]];
    const yaw = Math.atan2(after[1] - before[1], after[0] - before[0]);
    return [x - offset * Math.sin(yaw), y + offset * Math.cos(yaw)];
  });
}

const shape = (points, name, fillcolor, more = {}) => ({
  ...xy(points),
  name,
  mode: "none",
  fill: "toself",
  fillcolor,
  hoverinfo: "skip",
  ...more,
});

function roadTraces(route, { edges, halfWidth }) {
  if (route.length < 2) return [];
  const line = (points, name, style) => ({ ...xy(points), name, mode: "lines", line: style, hoverinfo: "skip" });
  const traces = [line(route, "route", { color: colour("dim"), width: 1, dash: "dot" })];
  if (edges) traces.unshift(shape([...beside(route, edges[0]), ...beside(route, edges[1]).reverse()], "road", colour("road")));
  if (halfWidth) {
    const sides = [...beside(route, halfWidth), null, ...beside(route, -halfWidth)];
    traces.push(line(sides, `safe corridor, ±${halfWidth} m`, { color: colour("bad"), width: 1 }));
  }
  return traces;
}

// Metres both ways. A right turn raises y, so that points down.
const mapAxes = () => ({ xaxis: { visible: false }, yaxis: { visible: false, scaleanchor: "x", autorange: "reversed" } });
