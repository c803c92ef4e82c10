// Draws each element that has `data-chart`, whose JSON is:
//   x       the values along the bottom: seconds since 1970, or whole numbers if there is an `xLabel`
//   series  a list of {label, values}, in which null is a gap
//   bars    true for bars in place of lines
//   max     the top of the scale, if it is fixed
//   unit    what follows each value, such as "%"

const HEIGHT = 190;
const COLOURS = 6;
const drawn = new Map();
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const exact = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const time = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const resizes = new ResizeObserver((entries) => {
  for (const { target } of entries) drawn.get(target)?.plot.setSize({ width: target.clientWidth, height: HEIGHT });
});

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function options({ xLabel, series, bars, max, unit = "" }, width) {
  const axis = {
    stroke: colour("muted"),
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    grid: { stroke: colour("line"), width: 1 },
    ticks: { show: false },
  };
  const xText = (x) => (xLabel ? String(x) : time.format(x * 1000));
  const steps = xLabel ? [1, 2, 5, 10, 20, 50, 100, 1e3, 1e4, 1e5] : [1, 2, 5, 10, 15, 30, 60, 120, 300, 3600, 86400];
  return {
    width,
    height: HEIGHT,
    padding: [10, 24, 0, 0],
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { time: false, range: (_, low, high) => (bars || low === high ? [low - 0.6, high + 0.6] : [low, high]) },
      y: { range: (_, __, high) => [0, max ?? (high * 1.1 || 1)] },
    },
    axes: [
      { ...axis, grid: { show: false }, size: 28, space: xLabel ? 40 : 80, incrs: steps, values: (_, xs) => xs.map(xText) },
      { ...axis, size: 46, values: (_, ys) => ys.map((y) => compact.format(y) + unit) },
    ],
    series: [
      { label: xLabel ?? "Time", value: (_, x) => (x == null ? "" : xText(x)) },
      ...series.map(({ label }, index) => {
        const stroke = colour(`series-${index % COLOURS}`);
        const shape = bars
          ? { paths: uPlot.paths.bars({ size: [0.6, 48], radius: 0.1 }), fill: stroke, width: 0 }
          : { fill: series.length < 3 ? `${stroke}1a` : undefined, width: 2 };
        const value = (_, y) => (y == null ? "" : exact.format(y) + unit);
        return { label, stroke, value, points: { show: Boolean(xLabel && !bars) }, ...shape };
      }),
    ],
  };
}

function erase(element) {
  drawn.get(element)?.plot.destroy();
  drawn.delete(element);
  resizes.unobserve(element);
}

export function drawCharts() {
  for (const element of drawn.keys()) if (!element.isConnected || !element.dataset.chart) erase(element);
  for (const element of document.querySelectorAll("[data-chart]")) {
    const chart = JSON.parse(element.dataset.chart);
    const data = [chart.x, ...chart.series.map((one) => one.values)];
    const shape = JSON.stringify({ ...chart, x: null, series: chart.series.map((one) => one.label) });
    if (drawn.get(element)?.shape === shape) {
      drawn.get(element).plot.setData(data);
    } else {
      erase(element);
      drawn.set(element, { shape, plot: new uPlot(options(chart, element.clientWidth), data, element) });
      resizes.observe(element);
    }
  }
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  [...drawn.keys()].forEach(erase);
  drawCharts();
});
