// One episode: the camera, the view from above and every signal, at one step.

const LEVELS = ["", "slow", "standard", "severe"];
const CAR = [4.7, 1.85];
const SIGHT = 25; // metres either way from the car
const PLOT_HEIGHT = 62;
const lastUpTo = (list, step, stepOf) => list.findLast((item) => stepOf(item) <= step);

function outline([x, y, degrees], [length, width]) {
  const yaw = ((degrees ?? 0) * Math.PI) / 180;
  return [[1, 1], [1, -1], [-1, -1], [-1, 1]].map(([along, across]) => [
    x + (along * length * Math.cos(yaw) - across * width * Math.sin(yaw)) / 2,
    y + (along * length * Math.sin(yaw) + across * width * Math.cos(yaw)) / 2,
  ]);
}

// Gives the function that moves the car to a point of the series.
function abovePlot(parent, cell, episode) {
  if (episode.x?.[0] == null) return () => {};
  const driven = { x: episode.x, y: episode.y, name: "driven", mode: "lines", line: { color: colour("accent"), width: 1.5 }, hoverinfo: "skip" };
  const traces = [...roadTraces(cell.route, cell.road), driven, shape([], "others", colour("doubtful")), shape([], "car", colour("accent"))];
  const layout = { height: 300, xaxis: axis("x (m)"), yaxis: axis("y (m)", { scaleanchor: "x" }), legend: { x: 1, y: 1 }, margin: { l: 10, r: 10, t: 6, b: 10 } };
  const element = plot(parent, "The view from above", traces, layout);
  return (at) => {
    const [x, y] = [episode.x[at], episode.y[at]];
    const poses = episode.actors.map(({ poses: own }) => lastUpTo(own, episode.steps[at], ([step]) => step) ?? own[0]);
    const others = xy(episode.actors.flatMap(({ size }, number) => [...outline(poses[number].slice(1), size), null]));
    const car = xy(outline([x, y, episode.yaw?.[at]], CAR));
    const ranges = { "xaxis.range": [x - SIGHT, x + SIGHT], "yaxis.range": [y + SIGHT, y - SIGHT] };
    Plotly.update(element, { x: [others.x, car.x], y: [others.y, car.y] }, ranges, [traces.length - 2, traces.length - 1]);
  };
}

// Gives the function that moves the cursor.
function signalPlots(parent, episode, seek) {
  const { series, steps, fps } = episode;
  const x = steps.map((step) => step / (fps ?? 1));
  const layout = { height: 66 + PLOT_HEIGHT * series.length, shapes: [], annotations: [], hovermode: "x", margin: { l: 44, r: 10, t: 42, b: 36 }, legend: { orientation: "h", x: 0, y: 1, yref: "container" } };
  const kinds = new Set(series.flatMap(({ lines }) => lines.map(([kind]) => kind)));
  const dashed = (kind) => ({ color: colour(kind === "failure" ? "bad" : kind), width: 1, dash: "dash" });
  const traces = series.map(({ label, unit, lines, values }, row) => {
    const name = `y${row ? row + 1 : ""}`;
    const top = 1 - row / series.length;
    layout[name.replace("y", "yaxis")] = axis("", { domain: [top - 0.68 / series.length, top], nticks: 3, automargin: false, fixedrange: true });
    const text = escaped(unit ? `${label} (${unit})` : label);
    layout.annotations.push({ text, x: 0, y: top, xref: "paper", yref: "paper", xanchor: "left", yanchor: "bottom", showarrow: false, borderpad: 0 });
    for (const [kind, y] of lines) layout.shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, yref: name, y0: y, y1: y, line: dashed(kind) });
    const line = { color: colour("accent"), width: 1.5 };
    return { x, y: values, yaxis: name, mode: "lines", line, showlegend: false, customdata: steps, hovertemplate: "%{y}<extra></extra>" };
  });
  for (const kind of kinds) traces.push({ x: [null], y: [null], mode: "lines", line: dashed(kind), name: kind === "failure" ? "edge of the corridor" : `${kind} threshold` });
  episode.warning.forEach((level, at) => {
    if (!level || level === episode.warning[at - 1]) return;
    const end = episode.warning.findIndex((later, when) => when > at && later !== level);
    const band = { x0: x[at], x1: x.at(end), y0: 0, y1: 1, fillcolor: colour(LEVELS[level]), opacity: 0.14 };
    layout.shapes.push({ type: "rect", yref: "paper", layer: "below", line: { width: 0 }, ...band });
  });
  layout.xaxis = axis(fps ? "seconds; shaded while a warning is up" : "points", { anchor: `y${series.length > 1 ? series.length : ""}`, range: [0, x.at(-1) || 1], automargin: false });
  const holder = add(parent, "div", { class: "signals" });
  const element = plot(holder, "Every signal, with its thresholds", traces, layout, seek);
  const cursor = add(holder, "div", { class: "cursor", style: "top: 42px" });
  let shown = 0;
  const move = (at) => {
    const [low, high] = element.layout.xaxis.range;
    const share = (x[(shown = at)] - low) / (high - low);
    cursor.hidden = share < 0 || share > 1;
    cursor.style.left = `calc(44px + (100% - 54px) * ${share})`;
  };
  element.on("plotly_relayout", () => move(shown));
  return move;
}

function showExplanation(parent, { sentence, statement, pictures }) {
  add(parent, "p", {}, add(null, "strong", {}, sentence));
  const strip = add(parent, "div", { class: "strip" });
  for (const [caption, src] of pictures) add(strip, "figure", {}, add(null, "img", { src, alt: caption }), add(null, "figcaption", {}, caption));
  add(parent, "p", { class: "dim statement" }, statement);
}

function showReason(parent, index, event, explain) {
  parent.replaceChildren();
  if (!event) return;
  add(parent, "h2", { class: `mark ${event.kind}` }, `${event.kind === "marked" ? "This frame" : event.kind}${event.cause && `: ${event.cause}`}`);
  if (event.rule) add(parent, "p", {}, `The rule: ${event.rule}`);
  for (const found of event.explained ?? []) showExplanation(parent, found);
  if (event.explained?.length !== 0 || event.kind === "failure") return;
  if (!index.live) note(parent, "This warning has not been explained. Run `steerwatch explain` first, or use `report --serve`.");
  else add(parent, "button", { click: ({ target }) => explain(event, target) }, "Explain this warning");
}

async function episodeView(main, index, query, place, number) {
  const [episode, cell] = await Promise.all([resource(`episode/${place}/${number}`), resource(`cell/${place}`)]);
  add(main, "h1", {}, cellLink(index, place), episode ? `: episode ${episode.episode}, ${episode.outcome}` : "");
  if (!episode) return void note(main, "The file had no room for this episode. `steerwatch report --serve` has them all.");
  const { steps, frames, fps } = episode;
  const events = episode.events.filter((event) => event.kind !== "marked" || event.explained?.length);
  const last = steps.at(-1);
  const clock = (step) => (fps ? `${(step / fps).toFixed(2)} s` : `point ${step + 1}`);
  let now = 0;
  let timer = null;
  let reasonFor;

  const controls = add(main, "div", { class: "controls" });
  const button = add(controls, "button", { click: toggle }, "Play");
  const slider = add(controls, "input", { type: "range", min: 0, max: last, "aria-label": "Step", input: () => seek(Number(slider.value)) });
  const status = add(controls, "output");
  const player = add(main, "div", { class: "player" });
  const left = add(player, "div");
  const camera = add(left, "div", { class: "camera", hidden: !fps });
  const picture = add(camera, "img", { alt: "The camera", hidden: "" });
  const region = add(camera, "div", { class: "region", hidden: "" });
  const caption = add(camera, "p");
  const moveCar = abovePlot(left, cell, episode);
  const list = add(left, "ul", { class: "marks" });
  for (const { step, kind, cause } of events.slice(0, 30)) {
    add(list, "li", { class: kind }, link(`${clock(step)}: ${kind}`, episodeAddress(place, number, step)), cause && `, ${cause}`);
  }
  const reason = add(main, "section", { id: "reason", "aria-live": "polite" });
  const moveCursor = signalPlots(add(player, "div"), episode, seek);
  note(main, "Space plays, the arrow keys step, and N and P go to the next and the previous event.");
  for (const [purpose, words] of episode.commands) command(main, purpose, words);

  async function showFrame(step) {
    const frame = lastUpTo(frames, step, ([own]) => own) ?? frames[0];
    const event = events.find((own) => own.step === frame?.[0] && own.region);
    if (frame && !frame[1]) frame[1] = await ask(`frame/${place}/${number}/${frame[0]}`);
    if (step !== now) return;
    picture.hidden = !frame;
    if (frame) picture.src = frame[1];
    caption.textContent = !frame ? "No frame was kept" : frame[0] === step ? "" : `The frame of ${clock(frame[0])}`;
    region.hidden = !event;
    const [x, y, right, bottom] = (event?.region ?? [0, 0, 0, 0]).map((share) => 100 * share);
    Object.assign(region.style, { left: `${x}%`, top: `${y}%`, width: `${right - x}%`, height: `${bottom - y}%` });
  }

  function seek(step) {
    now = slider.value = Math.min(Math.max(Math.round(step) || 0, 0), last);
    const at = steps.findIndex((own) => own >= now);
    const along = episode.along?.[at] == null ? "" : `, ${episode.along[at].toFixed(1)} m along`;
    status.textContent = `${clock(now)}${along}`;
    camera.className = `camera ${LEVELS[episode.warning[at] ?? 0]}`;
    showFrame(now);
    moveCar(at);
    moveCursor(at);
    const event = lastUpTo(events, now, (own) => own.step);
    if (event !== reasonFor) showReason(reason, index, (reasonFor = event), explain);
    if (!timer) remember({ step: now });
  }

  async function explain(event, asking) {
    asking.disabled = true;
    asking.textContent = "Explaining…";
    try {
      event.explained = [await ask(`explain/${place}/${number}/${event.step}`, "POST")];
      showReason(reason, index, reasonFor, explain);
    } catch (error) {
      asking.replaceWith(add(null, "p", {}, error.message));
    }
  }

  function toggle() {
    const [began, from] = [performance.now(), now < last ? now : 0];
    const advance = () => {
      seek(from + ((performance.now() - began) / 1000) * (fps ?? 20));
      if (now === last) toggle();
    };
    timer = timer ? void clearInterval(timer) : setInterval(advance, 50);
    button.textContent = timer ? "Pause" : "Play";
    if (!timer) remember({ step: now });
  }

  function press(event) {
    const actions = {
      " ": toggle,
      ArrowLeft: () => seek(now - 1),
      ArrowRight: () => seek(now + 1),
      n: () => seek(events.find(({ step }) => step > now)?.step ?? now),
      p: () => seek(lastUpTo(events, now - 1, ({ step }) => step)?.step ?? now),
    };
    const isTaken = event.ctrlKey || event.metaKey || event.altKey || (event.key === " " && event.target.closest("button"));
    if (isTaken || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  }

  addEventListener("keydown", press);
  seek(Number(query.step ?? events.at(episode.outcome.match(/collision|left/) ? -1 : 0)?.step ?? 0));
  return () => {
    clearInterval(timer);
    removeEventListener("keydown", press);
  };
}
