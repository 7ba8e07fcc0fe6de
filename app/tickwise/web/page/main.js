import { drawChain } from "./chain.js";
import { Refusal, follow, get, post, sleep } from "./client.js";
import { byId, html, show } from "./dom.js";
import { drawFan } from "./fan.js";
import { COMPLEXITY_SECONDS, drawComplexity, drawPit } from "./model.js";
import { onResize } from "./plot.js";
import { drawSmile } from "./smile.js";
import { drawSummary } from "./summary.js";

const POLL_MS = 1000;
const PACE_SECONDS = 10;

const seconds = () => performance.now() / 1000;
const viewOf = (symbol) => ({ symbol, connection: "connecting", trail: [], complexities: [], revisions: [] });

let view = viewOf(new URLSearchParams(location.search).get("symbol"));
let stream, complexityPlot, frame;

function draw() {
  frame ??= requestAnimationFrame(() => {
    frame = null;
    for (const each of [drawSummary, drawChain, drawFan, drawSmile, drawPit]) each(view);
    complexityPlot = drawComplexity(view);
  });
}

function take(kind, data) {
  if (kind === "chain") {
    // The first chain of a stream may be old. The poll tells its age.
    if (stream.hasChain) view.pricedAt = seconds();
    stream.hasChain = true;
    view.chain = data;
  } else {
    view.status = data;
    if (data.time > (view.trail.at(-1)?.[0] ?? 0)) view.trail.push([data.time, data.spot]);
    if (data.setpoint === view.wanted && !view.dragging) view.wanted = null;
    remember(view.complexities, data.complexity, COMPLEXITY_SECONDS);
    remember(view.revisions, data.revision, PACE_SECONDS);
  }
  draw();
}

function remember(series, value, span) {
  series.push([seconds(), value]);
  while (series[1]?.[0] < seconds() - span) series.shift();
}

function subscribe() {
  const controller = (stream = new AbortController());
  view.revisions = [];
  const ended = () => {
    if (stream !== controller) return;
    stream = null;
    view.connection = "lost";
    draw();
  };
  follow(view.symbol, controller, take).then(ended, ended);
}

function choose(symbol) {
  stream?.abort();
  view = { ...viewOf(symbol), connection: view.connection };
  byId("refusal").hidden = true;
  subscribe();
}

async function poll() {
  const symbols = await get("symbols");
  view.connection = "open";
  const names = symbols.map(({ symbol }) => symbol);
  if (names.length && !names.includes(view.symbol)) choose(names[0]);
  listSymbols(names);
  const listed = symbols.find(({ symbol }) => symbol === view.symbol);
  if (!listed) return;
  if (!stream) subscribe();
  const asked = view;
  if (listed.estimate_age != null) asked.pricedAt = seconds() - listed.estimate_age;
  if (!listed.ready) return;
  asked.fan = await get("forecast", { symbol: asked.symbol });
  const { past } = asked.fan;
  const since = asked.trail.filter(([time]) => time > past.at(-1)?.[0] && time <= asked.status.time);
  asked.trail = [...past, ...since];
}

function listSymbols(names) {
  const select = byId("symbols");
  select.hidden = names.length < 2;
  if (names.length !== select.length || names.some((name, i) => name !== select[i].value)) {
    select.replaceChildren(...names.map((name) => html("option", { value: name }, name)));
    select.value = view.symbol;
  }
}

function want(setpoint) {
  const { min, max } = byId("setpoint");
  Object.assign(view, { wanted: Math.round(Math.min(max, Math.max(min, setpoint))), dragging: true });
  draw();
}

async function steer() {
  const steered = view;
  steered.dragging = false;
  try {
    await post("settings", { symbol: steered.symbol }, { complexity: steered.wanted });
    byId("refusal").hidden = true;
  } catch (error) {
    show("refusal", error instanceof Refusal ? error.message : "The server does not answer.");
    byId("refusal").hidden = false;
    steered.wanted = null;
    draw();
  }
}

const [slider, chart] = [byId("setpoint"), byId("complexity")];
const wantAt = (event) => want(complexityPlot.valueAt(event.clientY - chart.getBoundingClientRect().top));
slider.oninput = () => want(slider.value);
slider.onchange = steer;
chart.onpointerdown = (event) => {
  // A finger on the chart is scrolling the page, and has the slider.
  if (complexityPlot && event.pointerType !== "touch") chart.setPointerCapture(event.pointerId);
};
chart.onpointermove = (event) => chart.hasPointerCapture(event.pointerId) && wantAt(event);
chart.onpointerup = () => view.dragging && steer();

byId("symbols").onchange = ({ target }) => {
  history.replaceState(null, "", `?${new URLSearchParams({ symbol: target.value })}`);
  choose(target.value);
};
byId("maturities").onclick = ({ target }) => {
  view.maturity = target.value ?? view.maturity;
  draw();
};
byId("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value);
  view.connection = "connecting";
};
onResize(draw);

for (;; await sleep(POLL_MS)) {
  try {
    if (view.connection !== "locked") await poll();
  } catch (error) {
    if (!(error instanceof Refusal)) view.connection = "lost";
    else if (error.status === 401) view.connection = "locked";
  }
  draw();
}
