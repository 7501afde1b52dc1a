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

/** Append a div with this class, text and style. */
function add(parent, className, textContent = "", style = {}) {
  const element = Object.assign(document.createElement("div"), { className, textContent });
  Object.assign(element.style, style);
  return parent.appendChild(element);
}

const percent = share => `${100 * share}%`;
const grouped = number => number.toLocaleString("en-US");

/** Draw the axes and a bar for each bin. Colors and the threshold's line are left to `mark`. */
function draw() {
  const bins = data.documents.length;
  const top = 1.05 * Math.max(...data.documents.map((documents, bin) => documents + data.filtered[bin]), 1);
  const power = 10 ** Math.max(Math.floor(Math.log10(top / 5)), 0);
  const step = [1, 2, 5, 10].map(factor => factor * power).find(size => size >= top / 5);
  const tickWidth = Math.max(70, 40 + 9 * Math.max(...data.edges.map(edge => edge.length)));
  const every = Math.ceil(data.edges.length / (chart.clientWidth / tickWidth));
  const short = new Intl.NumberFormat("en-US", { notation: "compact" });
  chart.replaceChildren();
  add(chart, "title", "documents");
  const plot = add(chart, "plot");
  for (let count = 0; count <= top; count += step) {
    add(add(plot, "grid", "", { bottom: percent(count / top) }), "label", short.format(count));
  }
  data.documents.forEach((documents, bin) => {
    const column = add(plot, "bin");
    for (const [className, count] of [["column", documents], ["column filtered", data.filtered[bin]]]) {
      add(column, className, "", { height: percent(count / top), minHeight: count ? "1px" : "0" });
    }
    add(column, bin < bins / 2 ? "tip right" : "tip left", [
      `From ${data.edges[bin]} to under ${data.edges[bin + 1]}`,
      `Documents: ${grouped(documents)}`,
      `${data.unit === "tokens" ? "Tokens" : "Characters"}: ${grouped(data.tokens[bin])}`,
      ...(data.filtered[bin] ? [`Filtered: ${grouped(data.filtered[bin])}`] : []),
    ].join("\n"));
    column.addEventListener("click", () => moveTo(bin));
    // A long label near either end of the axis would be cut off.
    const fits = tickWidth <= 130 || (bin >= every / 3 && bin <= bins - every / 3);
    if (bin % every === (tickWidth > 130 ? Math.floor(every / 2) : 0) && fits) {
      add(plot, "tick", data.edges[bin], { left: percent(bin / bins) });
    }
  });
  add(plot, "line");
}

/** Move the line and the slider to the threshold, and color the bins that it removes. */
function mark() {
  const line = place();
  slider.value = Math.round(line);
  chart.querySelector(".line").style.left = percent(line / data.documents.length);
  chart.querySelectorAll(".bin").forEach((column, bin) => {
    column.classList.toggle("goes", (bin + 0.5 > line) !== (keep.value === ""));
  });
}

function update() {
  count();
  if (chart) mark();
}

function moveTo(edge) {
  at.value = data.edges[edge];
  update();
}

form.addEventListener("submit", event => event.preventDefault());
for (const field of [at, keep]) field.addEventListener("change", update);
slider?.addEventListener("input", () => moveTo(slider.value));
if (chart) {
  draw();
  addEventListener("resize", () => {
    draw();
    mark();
  });
}
update();
