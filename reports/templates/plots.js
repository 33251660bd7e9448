// Inline SVG plots, drawn at the width that they have, so that their text stays readable on a phone.

const SHAPES = [
  "M-3.2,0a3.2,3.2 0 1,0 6.4,0a3.2,3.2 0 1,0 -6.4,0",
  "M-3,-3h6v6h-6z",
  "M0,-4L4,3H-4z",
  "M0,-4.2L4.2,0L0,4.2L-4.2,0z",
  "M0,4L4,-3H-4z",
  "M-1.3,-4h2.6v2.7h2.7v2.6h-2.7v2.7h-2.6v-2.7h-2.7v-2.6h2.7z",
];
const COLOURS = 7;
const seriesOrder = [];
const drawings = new Map();

// A lane has one colour and shape in every plot.
function seriesOf(lane) {
  if (!seriesOrder.includes(lane)) seriesOrder.push(lane);
  const place = seriesOrder.indexOf(lane);
  return { colour: `var(--series-${place % COLOURS})`, shape: SHAPES[place % SHAPES.length] };
}

function marker(lane, x, y, title) {
  const { colour, shape } = seriesOf(lane);
  const attributes = { class: "marker", d: shape, fill: colour, transform: `translate(${x},${y})` };
  return svg("path", attributes, title && svg("title", {}, title));
}

function legend(lanes) {
  const key = (lane) => svg("svg", { width: 12, height: 12, "aria-hidden": true }, marker(lane, 6, 6));
  return html("p", { class: "keys" }, lanes.map((lane) => html("span", {}, key(lane), " ", lane)));
}

const scale = (low, high, from, to) => (value) =>
  high === low ? (from + to) / 2 : from + ((value - low) / (high - low)) * (to - from);
const label = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);
const rule = (x1, y1, x2, y2, kind = "grid") => svg("line", { x1, y1, x2, y2, class: kind });
const canvas = (width, height, name, ...parts) =>
  svg("svg", { width, height, role: "img", "aria-label": name, class: "plot" }, parts);

function ratioPlot({ rows, axis }, width) {
  const step = 46;
  const bottom = rows.length * step;
  const most = rows.flatMap((row) => row.points).reduce((top, [, ratio]) => Math.max(top, ratio), 2);
  const x = scale(0, Math.log(most), 12, width - 20);
  const factors = Math.log10(most) * 130 < width ? [1, 2, 5] : [1];
  const ticks = [0, 1, 2, 3, 4, 5, 6].flatMap((power) => factors.map((factor) => factor * 10 ** power));
  const grid = ticks
    .filter((tick) => tick <= most)
    .map((tick) => [tick, x(Math.log(tick))])
    .map(([tick, at]) => [rule(at, 0, at, bottom), label(at, bottom + 14, `${thousands(tick)}×`)]);
  const strips = rows.map(({ lane, points }, place) => {
    const y = place * step + 30;
    const mean = points.reduce((total, [, ratio]) => total + Math.log(ratio), 0) / points.length;
    return [
      points.map(([name, ratio], i) => marker(lane, x(Math.log(ratio)), y + ((i * 7) % 13) - 6, `${name}: ${ratio}×`)),
      rule(x(mean), y - 11, x(mean), y + 11, "mean"),
      svg("text", { x: 18, y: y - 15, class: "name" }, `${lane}: ${Number(Math.exp(mean).toPrecision(2))}×`),
    ];
  });
  const bands = rows.map((_, place) => svg("rect", { class: "band", y: place * step, width, height: step - 3 }));
  return [canvas(width, bottom + 36, axis, bands, grid, strips, label(width / 2, bottom + 31, axis))];
}

function trendPlot({ series, runs, axis, from_zero }, width) {
  const values = Object.values(series).flatMap((points) => points.map(([, value]) => value));
  const least = from_zero ? 0 : Math.min(...values, 99);
  const most = Math.max(...values, least + 1);
  const power = 10 ** Math.floor(Math.log10((most - least) / 4));
  const nice = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= (most - least) / 4);
  const step = from_zero ? Math.max(nice, 1) : nice;
  const [low, high] = [Math.floor(least / step), Math.ceil(most / step)];
  const x = scale(0, runs.length - 1, 56, width - 16);
  const y = scale(low * step, high * step, 190, 26);
  const grid = Array.from({ length: high - low + 1 }, (_, i) => (low + i) * step).map((tick) => [
    rule(44, y(tick), width, y(tick)),
    label(38, y(tick) + 4, thousands(tick), "end"),
  ]);
  const every = Math.ceil((runs.length * 28) / width);
  const ticks = runs.map((_, place) => place % every === 0 && label(x(place), 208, place + 1));
  const lines = Object.entries(series).map(([lane, points]) => {
    const stroke = seriesOf(lane).colour;
    return [
      svg("polyline", { stroke, points: points.map(([place, value]) => `${x(place)},${y(value)}`).join(" ") }),
      points.map(([place, value, version, upgraded]) => [
        upgraded && svg("circle", { cx: x(place), cy: y(value), r: 8, stroke }),
        marker(lane, x(place), y(value), `${lane} ${version}, ${runs[place]}: ${value}`),
      ]),
    ];
  });
  const titles = [label(0, 12, axis, "start"), label(width / 2, 224, "run")];
  return [canvas(width, 230, `${axis}, by run`, grid, ticks, lines, titles), legend(Object.keys(series))];
}

// Errors run from nothing to infinity, so the axis is logarithmic but for 0, and the last line takes all above it.
function ulpPlot({ bins, lanes, name }, width) {
  const CEILING = 1e8;
  const clamped = (error) => (error === "inf" ? CEILING : Math.min(error, CEILING));
  const squeeze = (error) => Math.log10(clamped(error) + 0.3);
  const most = Math.max(4, ...Object.values(lanes).flat().map(clamped));
  const top = 10 ** Math.ceil(Math.log10(most));
  const y = scale(squeeze(0), squeeze(top), 230, 26);
  const height = (error) => y(Math.min(squeeze(error), squeeze(top)));
  const order = bins.map((_, i) => i);
  order.sort((a, b) => bins[a][0] - bins[b][0] || bins[a][0] * (bins[a][1] - bins[b][1]));
  const x = scale(-0.5, bins.length - 0.5, 48, width - 4);
  const slot = x(1) - x(0);
  const input = ([sign, exponent]) => {
    const value = sign * 2 ** exponent;
    return Math.abs(exponent + 0.5) < 8 ? String(Number(value.toPrecision(3))) : value.toExponential(0).replace("+", "");
  };
  const levels = [0, 1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, CEILING].filter((level) => level <= top);
  const level = (value) => (value < 1e4 ? thousands(value) : `${value === CEILING ? "≥" : ""}1e${Math.log10(value)}`);
  const grid = levels.map((v) => [rule(48, height(v), width, height(v)), label(42, height(v) + 4, level(v), "end")]);
  const allowed = order.map((i, place) => `V${height(bins[i][2])}H${x(place + 0.5)}`).join("");
  const every = Math.ceil(62 / slot);
  const zero = order.findIndex((i) => bins[i][0] > 0);
  // Counted from 1 and -1, so that both signs get the same round labels.
  const unit = (sign) => order.findIndex((i) => bins[i][0] === sign && bins[i][1] === 0);
  const clear = (place) => x(place) < width - 22 && (zero <= 0 || Math.abs(x(place) - x(zero - 0.5)) > 36);
  const ticks = order.map(
    (i, place) => (place - unit(bins[i][0])) % every === 0 && clear(place) && label(x(place), 250, input(bins[i])),
  );
  const dots = Object.entries(lanes).map(([lane, errors], nth, all) => {
    const aside = ((nth + 0.5) / all.length - 0.5) * Math.min(slot * 0.7, 16);
    return order.map((i, place) => {
      if (errors[i] == null) return null;
      const title = `${lane}: ${magnitude(errors[i])} ULP from ${input(bins[i])}; allowed: ${magnitude(bins[i][2])}`;
      return marker(lane, x(place) + aside, height(errors[i]), title);
    });
  });
  return [
    canvas(
      width,
      272,
      `Error of ${name} against its input`,
      svg("path", { class: "allowed", d: `M48,230${allowed}V230z` }),
      grid,
      zero > 0 && [rule(x(zero - 0.5), 26, x(zero - 0.5), 236, "zero"), label(x(zero - 0.5), 250, "0")],
      ticks,
      svg("g", { class: slot < 6 ? "dense" : null }, dots),
      label(0, 12, `error of ${name}, ULP`, "start"),
      label(width / 2, 268, "input"),
    ),
    legend(Object.keys(lanes)),
  ];
}

// A figure is drawn when it gets a width, and again when that changes.
const resized = new ResizeObserver((entries) =>
  requestAnimationFrame(() => {
    for (const { target } of entries) {
      if (drawings.get(target)?.width !== target.clientWidth) redraw(target);
    }
  }),
);

function redraw(holder) {
  const drawing = drawings.get(holder);
  if (!holder.isConnected) {
    resized.unobserve(holder);
    drawings.delete(holder);
  } else if ((drawing.width = holder.clientWidth)) {
    holder.replaceChildren(...drawing.draw(drawing.spec, drawing.width));
  }
}

function plot(holder, spec) {
  drawings.set(holder, { spec, draw: { ratios: ratioPlot, trend: trendPlot, ulp: ulpPlot }[spec.kind] });
  resized.observe(holder);
  if (holder.isConnected) redraw(holder);
}

addEventListener("DOMContentLoaded", () => {
  for (const figure of document.querySelectorAll("[data-plot]")) {
    plot(figure.firstElementChild, JSON.parse(figure.dataset.plot));
  }
});
