// Building elements. Text goes in as text nodes only, so nothing that a framework said becomes markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const one = (selector) => document.querySelector(selector);

// A row's first entry heads it. An entry that is already a cell is used as it is.
function table(headings, rows) {
  const cell = (entry, place) =>
    entry instanceof HTMLTableCellElement ? entry : place ? html("td", {}, entry) : html("th", { scope: "row" }, entry);
  const row = (entries) => (entries instanceof HTMLElement ? entries : html("tr", {}, entries.map(cell)));
  return html(
    "table",
    {},
    html("thead", {}, html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading)))),
    html("tbody", {}, rows.map(row)),
  );
}

const thousands = new Intl.NumberFormat("en-US").format;
const counted = (number, noun) => `${thousands(number)} ${noun}${number === 1 ? "" : "s"}`;
const sum = (rows, key) => rows.reduce((total, row) => total + row[key], 0);

// Rounded so that only all is 100% and only none is 0%.
function percent(part, whole) {
  if (!whole) return "–";
  return part > 0 && part < whole / 1000 ? "<0.1%" : `${Math.floor((1000 * part) / whole) / 10}%`;
}

function magnitude(number) {
  if (number == null) return "–";
  if (number === "inf") return "∞";
  if (number >= 1e5) return number.toExponential(1).replace("+", "");
  return number > 0 && number < 0.01 ? "<0.01" : thousands(number);
}

function duration(seconds) {
  if (seconds == null) return "–";
  const [unit, size] = seconds >= 1 ? ["s", 1] : seconds >= 1e-3 ? ["ms", 1e-3] : ["µs", 1e-6];
  return `${Number((seconds / size).toPrecision(2))} ${unit}`;
}
