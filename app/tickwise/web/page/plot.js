// Axes and marks for the charts, drawn at the size that the layout gives.

import { byId, svg } from "./dom.js";

export function extent(values, padding = 0, least = 0) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const half = Math.max((high - low) * (0.5 + padding), least / 2) || Math.abs(high) / 100 || 1;
  return [(low + high) / 2 - half, (low + high) / 2 + half];
}

export function multiples([low, high], step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function roundTicks(range, most) {
  const rough = (range[1] - range[0]) / Math.max(2, most);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((multiple) => multiple * power >= rough) * power;
  return multiples(range, step).map((value) => Number(value.toPrecision(12)));
}

const sizes = new Map();

/** Measuring a chart while the others are drawn would lay the page out once for each. */
export function onResize(redraw) {
  const observer = new ResizeObserver((entries) => {
    for (const { target, contentRect } of entries) sizes.set(target, contentRect);
    redraw();
  });
  for (const chart of document.querySelectorAll(".chart")) observer.observe(chart);
}

export class Plot {
  constructor(id, xs, ys, margins = {}) {
    this.root = byId(id);
    const { left = 40, right = 8, top = 8, bottom = 20 } = margins;
    const { width, height } = sizes.get(this.root.parentNode) ?? this.root.getBoundingClientRect();
    Object.assign(this, { xs, ys, left, top, right: width - right, bottom: height - bottom });
    this.root.replaceChildren();
  }

  static empty(id, text) {
    new Plot(id).add("text", { x: "50%", y: "50%", "text-anchor": "middle" }, text);
  }

  x = (value) => this.left + ((value - this.xs[0]) / (this.xs[1] - this.xs[0])) * (this.right - this.left);
  y = (value) => this.bottom - ((value - this.ys[0]) / (this.ys[1] - this.ys[0])) * (this.bottom - this.top);
  valueAt = (y) => this.ys[0] + ((this.bottom - y) / (this.bottom - this.top)) * (this.ys[1] - this.ys[0]);

  add(...element) {
    return this.root.appendChild(svg(...element));
  }

  label(x, y, text, anchor = "middle") {
    return this.add("text", { x, y, dy: "0.35em", "text-anchor": anchor }, text);
  }

  yAxis(format = String) {
    for (const value of roundTicks(this.ys, (this.bottom - this.top) / 26)) {
      this.level(value, "grid");
      this.label(this.left - 7, this.y(value), format(value), "end");
    }
  }

  xAxis(format = String, values = roundTicks(this.xs, (this.right - this.left) / 55)) {
    for (const value of values) this.label(this.x(value), this.bottom + 12, format(value));
  }

  level(value, className) {
    return this.path([[this.xs[0], value], [this.xs[1], value]], className);
  }

  upright(value, text) {
    this.path([[value, this.ys[0]], [value, this.ys[1]]], "guide");
    this.label(this.x(value) - 5, this.top + 5, text, "end");
  }

  path(points, className) {
    const d = `M${points.map(([x, y]) => `${this.x(x).toFixed(1)} ${this.y(y).toFixed(1)}`).join("L")}`;
    return this.add("path", { d, class: className });
  }

  dot([x, y], className, r = 3) {
    return this.add("circle", { cx: this.x(x), cy: this.y(y), r, class: className });
  }
}
