// Keeps the histogram, the slider and the counts beneath them on one threshold.
import { fill } from "./parts.js";

const [form, sides, chart, slider] = ["threshold", "sides", "chart", "slider"].map(id => document.getElementById(id));
const { at, keep } = form.elements;
const data = chart && JSON.parse(chart.dataset.chart);
const query = () => new URLSearchParams(new FormData(form)).toString();
let shown = null;
let asking = false;

/** One request at a time, so that dragging does not queue a scan for every step. */
async function count() {
  if (asking) return;
  asking = true;
  while (shown !== query()) {
    shown = query();
    history.replaceState(null, "", `columns?${shown}`);
    await fill(sides, `threshold?${shown}`);
  }
  asking = false;
}

/** The threshold's place on the axis, on which bin i runs from i to i + 1. */
function place() {
  const number = data.dates ? Date.parse : Number;
  const [edges, value] = [data.edges.map(edge => number(edge)), number(at.value)];
  const next = edges.findIndex(edge => edge > value);
  return next < 0 ? edges.length - 1 : next && next - (edges[next] - value) / (edges[next] - edges[next - 1]);
}

function draw() {
  const [line, bins] = [place(), data.documents.map((_, bin) => bin)];
  const every = Math.ceil(data.edges.length / (chart.clientWidth / (data.dates ? 130 : 70)));
  const ticks = bins.filter(bin => bin % every === 0);
  slider.value = Math.round(line);
  const bars = {
    type: "bar",
    x: bins.map(bin => bin + 0.5),
    y: data.documents,
    customdata: bins.map(bin => [data.edges[bin], data.edges[bin + 1], data.tokens[bin]]),
    hovertemplate: "From %{customdata[0]} to under %{customdata[1]}<br>Documents: %{y:,}<br>" +
      `${data.unit === "tokens" ? "Tokens" : "Characters"}: %{customdata[2]:,}<extra></extra>`,
    marker: { color: bins.map(bin => (bin + 0.5 > line) === (keep.value === "") ? "#3b6ea5" : "#c1485b") },
  };
  const layout = {
    width: chart.clientWidth,
    margin: { l: 55, r: 20, t: 15, b: 30 },
    bargap: 0.08,
    xaxis: { range: [0, bins.length], fixedrange: true, tickvals: ticks, ticktext: ticks.map(bin => data.edges[bin]) },
    yaxis: { fixedrange: true, title: { text: "documents" } },
    shapes: [{ type: "line", x0: line, x1: line, yref: "paper", y0: 0, y1: 1, line: { width: 2 } }],
  };
  return Plotly.react(chart, [bars], layout, { displayModeBar: false });
}

function update() {
  count();
  if (chart) return draw();
}

function moveTo(edge) {
  at.value = data.edges[edge];
  update();
}

form.addEventListener("submit", event => event.preventDefault());
for (const field of [at, keep]) field.addEventListener("change", update);
slider?.addEventListener("input", () => moveTo(slider.value));
addEventListener("resize", update);
await update();
chart?.on("plotly_click", event => moveTo(event.points[0].pointIndex));
