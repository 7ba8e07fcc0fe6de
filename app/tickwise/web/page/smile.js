import { byMaturity } from "./chain.js";
import { byId, html, show } from "./dom.js";
import { fixed, percent } from "./format.js";
import { Plot, extent } from "./plot.js";

const MOST_CURVES = 3;
const LEAST_SPAN = 0.04; // So that the simulation's noise does not look like a smile.

export function drawSmile({ chain, maturity }) {
  const all = [...byMaturity(chain)]
    .map(([name, estimates]) => ({ name, points: outOfTheMoney(estimates, chain.spot) }))
    .filter(({ points }) => points.length);
  const first = Math.min(all.findIndex(({ name }) => name === maturity) - 1, all.length - MOST_CURVES);
  const curves = all.slice(Math.max(0, first)).slice(0, MOST_CURVES);
  const points = curves.flatMap((curve) => curve.points);
  const quoted = points.filter((e) => e.market_vol != null);
  const gap = chain?.market?.learned_gap;
  const side = `${fixed(100 * Math.abs(gap), 1)} points ${gap > 0 ? "above" : "below"}`;
  const market = gap == null ? "" : ` Rings are the market's, ${side} history alone.`;
  show("smile-note", `The volatility that each estimate implies, by strike.${market}`);
  byId("smile-legend").replaceChildren(...curves.map(({ name }, i) => html("li", { class: `s${i}` }, name)));
  if (!curves.length) return Plot.empty("smile", "No implied volatilities yet");

  const vols = [...points.map((e) => e.implied_vol), ...quoted.map((e) => e.market_vol)];
  const strikes = [chain.spot, ...points.map((e) => e.strike)];
  const plot = new Plot("smile", extent(strikes, 0.04), extent(vols, 0.12, LEAST_SPAN));
  plot.yAxis((value) => percent(value, 1).replace(".0", ""));
  plot.xAxis();
  plot.upright(chain.spot, "spot");
  curves.forEach(({ points }, i) => {
    plot.path(points.map((e) => [e.strike, e.implied_vol]), `series s${i}`);
    for (const e of points) {
      if (points.length < 25) plot.dot([e.strike, e.implied_vol], `solid s${i}`);
      if (e.market_vol != null) plot.dot([e.strike, e.market_vol], `ring s${i}`);
    }
  });
}

/** One estimate a strike: where there is a choice, the one whose value is all time value. */
function outOfTheMoney(estimates, spot) {
  const byStrike = Map.groupBy(estimates.filter((e) => e.implied_vol != null), (e) => e.strike);
  return [...byStrike].map(
    ([strike, both]) => both.find((e) => e.right === (strike < spot ? "put" : "call")) ?? both[0],
  );
}
