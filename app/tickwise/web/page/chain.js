import { byId, html, show } from "./dom.js";
import { decimals, fixed, maturity, percent, priceDecimals } from "./format.js";

const MOST_ROWS = 200;

// A column appears if some estimate has its field. Its largest number sets its decimals.
const figures = (field, count, unit = 1) => (estimates) => {
  const digits = decimals(Math.max(...estimates.map((e) => Math.abs(e[field] / unit))), count);
  return (e) => fixed(e[field] == null ? null : e[field] / unit, digits);
};
const money = (text) => (_, spot) => (e) => text(e, spot < 10_000 ? priceDecimals(spot) : 0);
const volatility = (field) => () => (e) => percent(e[field]);

const COLUMNS = [
  { field: "strike", name: "Strike", writer: () => (e) => String(e.strike) },
  { field: "price", name: "Price", writer: money((e, n) => fixed(e.price, n)), style: "price" },
  { field: "low", name: "90% band", writer: money((e, n) => `${fixed(e.low, n)} – ${fixed(e.high, n)}`) },
  { field: "implied_vol", name: "Vol", hint: "Implied volatility", writer: volatility("implied_vol") },
  { field: "market_vol", name: "Market", hint: "The market's volatility", writer: volatility("market_vol") },
  { field: "gap", name: "Gap", hint: "Market minus estimate", writer: money((e, n) => fixed(e.gap, n)) },
  { field: "delta", name: "Delta", writer: () => (e) => fixed(e.delta, 2) },
  { field: "gamma", name: "Gamma", writer: figures("gamma", 2) },
  { field: "vega", name: "Vega", hint: "For a point of volatility", writer: figures("vega", 3, 100) },
  { field: "theta", name: "Theta", hint: "For a day", writer: figures("theta", 2, 365) },
  { field: "stderr", name: "Error", hint: "Of the simulation", writer: figures("stderr", 2), style: "soft" },
];

export const byMaturity = (chain) =>
  Map.groupBy((chain?.estimates ?? []).toSorted((a, b) => a.years - b.years || a.strike - b.strike), maturity);

export function drawChain(view) {
  const { chain } = view;
  const groups = byMaturity(chain);
  const names = [...groups.keys()];
  if (!groups.has(view.maturity)) view.maturity = names[Math.min(1, names.length - 1)];
  drawTabs(names, view.maturity);
  show("priced-at", chain ? `At ${fixed(chain.spot, priceDecimals(chain.spot))}.` : "");
  if (!groups.size) {
    const text = chain ? "Every contract has expired." : "No estimates yet";
    return byId("chain").replaceChildren(html("caption", {}, text));
  }

  byId("chain").dataset.revision = chain.revision;
  const all = groups.get(view.maturity);
  const distance = (e) => Math.abs(e.strike - chain.spot);
  const reach = all.map(distance).sort((a, b) => a - b)[MOST_ROWS] ?? Infinity;
  const shown = all.filter((e) => distance(e) < reach);
  const present = COLUMNS.filter(({ field }) => shown.some((e) => e[field] != null));
  const columns = present.map((column) => ({ ...column, text: column.writer(shown, chain.spot) }));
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
  const cells = columns.map((c) => html("td", { class: c.style ?? "" }, c.text(estimate)));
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
