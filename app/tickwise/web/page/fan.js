import { duration, fixed, iso, priceDecimals } from "./format.js";
import { Plot, extent, multiples } from "./plot.js";

const DAY = 86400;
const STEPS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, DAY / 2, DAY, 2 * DAY, 7 * DAY];

export function drawFan({ status, trail, fan }) {
  if (!status || !trail.length) return Plot.empty("fan", "No ticks yet");
  const now = status.time / 1e9;
  const past = trail.map(([time, price]) => [time / 1e9, price]);
  // The fan is fetched less often than ticks come, so it is carried to the latest one.
  const carry = (price) => (fan.arithmetic ? price + status.spot - fan.spot : (price * status.spot) / fan.spot);
  const edge = (p) => fan?.quantiles[p].map((price, i) => [now + fan.ahead[i], carry(price)]) ?? [];
  const points = [...past, ...edge(0.05), ...edge(0.95)];
  const digits = priceDecimals(status.spot);
  const width = 7 * fixed(status.spot, digits).length;
  const ranges = [extent(points.map(([x]) => x), 0, 1), extent(points.map(([, y]) => y), 0.06)];
  const plot = new Plot("fan", ...ranges, { left: width - 4, right: width + 8 });

  plot.yAxis();
  plot.xAxis(...timeAxis(plot.xs, (plot.right - plot.left) / 75));
  if (fan) {
    plot.path([...edge(0.05), ...edge(0.95).reverse()], "outer");
    plot.path([...edge(0.25), ...edge(0.75).reverse()], "inner");
    plot.path(edge(0.5), "guide");
    plot.upright(now, `next ${duration(fan.ahead.at(-1))} →`);
    const ends = [0.05, 0.5, 0.95].map((p) => edge(p).at(-1)[1]);
    const roomy = plot.y(ends[0]) - plot.y(ends[2]) > 30;
    for (const end of roomy ? ends : [ends[1]]) {
      plot.label(plot.right + 6, plot.y(end), fixed(end, digits), "start");
    }
  }
  plot.path(past, "series past");
  plot.dot([now, status.spot], "outer", 9);
  plot.dot([now, status.spot], "solid", 4);
}

/** How to write the times on the axis, and which. */
function timeAxis(range, most) {
  const rough = (range[1] - range[0]) / Math.max(2, most);
  const step = STEPS.find((seconds) => seconds >= rough);
  const [from, to] = step < 60 ? [11, 19] : step < DAY ? [11, 16] : step ? [5, 10] : [0, 7];
  const format = (seconds) => iso(1000 * seconds).slice(from, to);
  if (step) return [format, multiples(range, step)];
  const month = (365.25 * DAY) / 12;
  const months = [1, 2, 3, 6].find((n) => n * month >= rough) ?? 12 * Math.ceil(rough / month / 12);
  const numbers = multiples(range.map((seconds) => seconds / month), months);
  return [format, numbers.map((n) => Date.UTC(1970, n) / 1000)];
}
