import { byId, html } from "./dom.js";
import { decimals, fixed, maturity, percent } from "./format.js";

const MOST_ROWS = 200;

const greek = (value) => fixed(value, Math.abs(value) < 10 ? 3 : 1);

// A column appears if some estimate has its field.
const COLUMNS = [
  { field: "strike", name: "Strike", text: (e) => String(e.strike) },
  { field: "price", name: "Price", text: (e, n) => fixed(e.price, n), style: "price" },
  { field: "low", name: "90% band", text: (e, n) => `${fixed(e.low, n)} – ${fixed(e.high, n)}` },
  { field: "implied_vol", name: "Vol", hint: "Implied volatility", text: (e) => percent(e.implied_vol) },
  { field: "market_vol", name: "Market", hint: "The market's volatility", text: (e) => percent(e.market_vol) },
  { field: "gap", name: "Gap", hint: "The market minus the estimate", text: (e, n) => fixed(e.gap, n) },
  { field: "delta", name: "Delta", text: (e) => greek(e.delta) },
  { field: "gamma", name: "Gamma", text: (e) => greek(e.gamma) },
  { field: "vega", name: "Vega", hint: "For a point of volatility", text: (e) => greek(e.vega / 100) },
  { field: "theta", name: "Theta", hint: "For a day", text: (e) => greek(e.theta / 365) },
  {
    field: "stderr",
    name: "MC error",
    hint: "The simulation's standard error",
    text: (e, n) => `±${fixed(e.stderr, n + 1)}`,
    style: "soft",
  },
];

export const byMaturity = (chain) =>
  Map.groupBy((chain?.estimates ?? []).toSorted((a, b) => a.years - b.years || a.strike - b.strike), maturity);

export function drawChain(view) {
  const { chain } = view;
  const groups = byMaturity(chain);
  const names = [...groups.keys()];
  if (!groups.has(view.maturity)) view.maturity = names[Math.min(1, names.length - 1)];
  drawTabs(names, view.maturity);
  if (!groups.size) {
    const text = chain ? "Every contract has expired." : "No estimates yet";
    return byId("chain").replaceChildren(html("caption", {}, text));
  }

  byId("chain").dataset.revision = chain.revision;
  const all = groups.get(view.maturity);
  const distance = (e) => Math.abs(e.strike - chain.spot);
  const reach = all.map(distance).sort((a, b) => a - b)[MOST_ROWS] ?? Infinity;
  const shown = all.filter((e) => distance(e) < reach);
  const columns = COLUMNS.filter(({ field }) => shown.some((e) => e[field] != null));
  const headings = columns.map(({ name, hint }) => html("th", { title: hint ?? name }, name));
  const rows = (right) => shown.filter((e) => e.right === right).map((e) => row(e, chain.spot, columns));
  byId("chain").replaceChildren(
    ...(shown.length < all.length ? [html("caption", {}, `The ${shown.length} nearest of ${all.length}`)] : []),
    html("thead", {}, html("tr", {}, html("th", {}, "Option"), ...headings)),
    html("tbody", {}, ...rows("put")),
    html("tbody", {}, ...rows("call")),
  );
}

function row(estimate, spot, columns) {
  const { right, style, strike, exercise_now } = estimate;
  const notes = [style !== "american" && style, exercise_now && "exercise"].filter(Boolean);
  const name = [right === "put" ? "Put" : "Call", ...notes].join(", ");
  const cells = columns.map((c) => html("td", { class: c.style ?? "" }, c.text(estimate, decimals(spot))));
  const paying = right === "put" ? strike > spot : strike < spot;
  return html("tr", { class: paying ? "in-the-money" : "" }, html("td", { class: "soft" }, name), ...cells);
}

function drawTabs(names, chosen) {
  const tabs = byId("maturities");
  // Buttons that were made anew with each chain would lose clicks and the focus.
  if ([...tabs.children].map((tab) => tab.value).join() !== names.join()) {
    tabs.replaceChildren(...names.map((name) => html("button", { value: name }, name)));
  }
  for (const tab of tabs.children) tab.setAttribute("aria-pressed", tab.value === chosen);
}
