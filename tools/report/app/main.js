// Which view an address means, the theme, and following a run that grows.

const POLL = 3000; // milliseconds
const VIEWS = { "": overviewView, log: logView, questions: questionsView, monitor: monitorView, reasons: reasonsView, cell: cellView, episode: episodeView };
const main = document.querySelector("main");
const darkness = matchMedia("screen and (prefers-color-scheme: dark)");
let leave;
let shownPath;
let rendering = Promise.resolve();

function showNavigation(index, view) {
  const tabs = [
    ["", "Verdict", true],
    ["log", "Log", true],
    ["questions", "Questions", index.boundaries.length + index.searches.length + index.comparisons.length],
    ["monitor", "Monitor", index.monitor.length + index.distances.length],
    ["reasons", "Reasons", index.reasons.length + index.decisionMaps.length],
  ];
  const links = tabs.filter(([, , has]) => has).map(([path, text]) => add(null, "a", { href: address(path), "aria-current": path === view && "page" }, text));
  document.querySelector("nav").replaceChildren(...links);
  document.getElementById("made").textContent = `${index.title} · ${index.live ? "following the runs" : index.made}`;
}

async function render() {
  const { path, query } = here();
  const [view, ...numbers] = path.split("/");
  const scrolled = history.state?.scrolled ?? (path === shownPath ? scrollY : 0);
  const focused = path === shownPath && document.activeElement.getAttribute("aria-label");
  document.documentElement.classList.toggle("dark", darkness.matches);
  document.body.ariaBusy = "true";
  leave?.();
  leave = null;
  closeTables();
  main.querySelectorAll(".js-plotly-plot").forEach((element) => Plotly.purge(element));
  main.replaceChildren();
  try {
    const index = await resource("index");
    showNavigation(index, view);
    if (!Object.hasOwn(VIEWS, view) || (["cell", "episode"].includes(view) && !index.cells[numbers[0]])) {
      throw new Error("This report has no such view.");
    }
    if (!["", "log"].includes(view)) await plotly();
    leave = await VIEWS[view](main, index, query, ...numbers.map(Number));
    document.title = `${main.querySelector("h1").textContent} · steerwatch`;
  } catch (error) {
    add(main, "h1", { role: "alert" }, error.message);
  }
  const again = [...main.querySelectorAll("select")].find((select) => select.ariaLabel === focused);
  (again ?? main).focus({ preventScroll: true });
  scrollTo(0, scrolled);
  shownPath = path;
  document.body.ariaBusy = "false";
}

const show = () => (rendering = rendering.then(render));

// A view that a person is watching or typing in is left alone; the next one has the news.
async function follow() {
  try {
    if ((await ask("version")) !== (await resource("index")).version && !leave && !document.activeElement.matches("input, select")) {
      loaded.clear();
      await show();
    }
  } catch {
    document.getElementById("made").textContent = "The server has stopped";
    return;
  }
  setTimeout(follow, POLL);
}

history.scrollRestoration = "manual";
addEventListener("scrollend", () => history.replaceState({ scrolled: scrollY }, ""));
addEventListener("hashchange", show);
darkness.addEventListener("change", () => matchMedia("print").matches || show());
await show();
if (!embedded) setTimeout(follow, POLL);
