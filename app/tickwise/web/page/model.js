// The two charts of the model's own health.

import { byId, show, svg } from "./dom.js";
import { fixed } from "./format.js";
import { Plot } from "./plot.js";

export const COMPLEXITY_SECONDS = 60;

export const fits = (status) => status.ks <= status.ks_threshold;

export function drawPit({ status }) {
  const counts = status?.pit_histogram ?? [];
  const total = counts.reduce((sum, each) => sum + each, 0);
  show("ks", total ? `${fixed(status.ks, 3)}, limit ${fixed(status.ks_threshold, 3)}` : "–");
  byId("ks-bar").style.width = total ? `${Math.min(100, (66.7 * status.ks) / status.ks_threshold)}%` : 0;
  if (!total) return Plot.empty("pit", "No forecasts scored yet");
  byId("ks-bar").className = fits(status) ? "good" : "warn";

  const share = 1 / counts.length;
  const [even, chance] = [total * share, 1.96 * Math.sqrt(total * share * (1 - share))];
  const [low, high] = [Math.max(0, even - chance), even + chance];
  const plot = new Plot("pit", [0, 1], [0, Math.max(1.2 * high, ...counts)], { left: 26 });
  plot.yAxis();
  plot.xAxis(String, [0, 0.25, 0.5, 0.75, 1]);
  const box = (left, right, bottom, top) => [[left, bottom], [left, top], [right, top], [right, bottom]];
  plot.path(box(0, 1, low, high), "outer").append(svg("title", {}, "Where chance puts 95% of bars"));
  counts.forEach((height, i) => {
    plot.path(box((i + 0.08) * share, (i + 0.92) * share, 0, height), "bar");
  });
  plot.level(even, "guide");
}

/** Returns the plot, which turns a pointer's height into a setpoint. */
export function drawComplexity({ status, complexities, wanted }) {
  const slider = byId("setpoint");
  slider.disabled = !status;
  show("complexity-now", status ? `now ${fixed(status.complexity, 1)}` : "–");
  if (!status) return Plot.empty("complexity", "No networks yet");
  const setpoint = wanted ?? status.setpoint;
  slider.max = Math.max(slider.max, Math.ceil(Math.max(setpoint, status.complexity)));
  slider.min = Math.min(slider.min, Math.floor(setpoint));
  slider.value = setpoint;

  const now = performance.now() / 1000;
  const span = Math.min(COMPLEXITY_SECONDS, Math.max(15, now - complexities[0][0]));
  const points = [...complexities, [now, status.complexity]].map(([at, y]) => [Math.max(-span, at - now), y]);
  const plot = new Plot("complexity", [-span, 0], [0, Number(slider.max)], { left: 30, right: 38 });
  plot.yAxis();
  plot.xAxis((seconds) => (seconds ? `${fixed(seconds, 0)} s` : "now"));
  plot.path(points, "series");
  plot.dot(points.at(-1), "solid");
  const y = plot.y(setpoint);
  plot.add("g", { class: "setpoint", id: "handle" }).append(
    plot.level(setpoint, "series"),
    svg("rect", { x: plot.right + 5, y: y - 10, width: 34, height: 20, rx: 10, class: "solid" }),
    plot.label(plot.right + 22, y, fixed(setpoint, 0)),
  );
  return plot;
}
