// The run's data, the filters' reading of it, and the tables that follow the filters.

const data = JSON.parse(one("#report-data").textContent);
const FAILING = data.verdicts.slice(0, data.verdicts.indexOf("pass"));
const findings = new Map(Object.entries(data.findings));
const findingElements = new Map([...one("#finding-list").children].map((element) => [element.id, element]));
const familyOf = new Map(data.ops.map(([family, op]) => [op, family]));
data.lanes.forEach((lane) => seriesOf(lane.label));

// Rows from columns, grouped by op and lane.
function indexed(columns, lanesOf = (row) => [row.device === "cpu" ? row.backend : `${row.backend}/${row.device}`]) {
  const plain = Object.entries(columns).map(([name, c]) => [name, c.codes ? c.codes.map((i) => c.texts[i]) : c]);
  const groups = new Map();
  plain[0][1].forEach((_, place) => {
    const row = {};
    for (const [name, values] of plain) row[name] = values[place];
    for (const lane of lanesOf(row)) {
      const key = `${row.op} ${lane}`;
      groups.has(key) ? groups.get(key).push(row) : groups.set(key, [row]);
    }
  });
  return (op, lane) => groups.get(`${op} ${lane}`) ?? [];
}

const cellsOf = indexed(data.cells);
const reasonsOf = indexed(data.reasons);
const timesOf = indexed(data.times);
const differencesOf = indexed(data.differences, (row) => [row.first, row.second]);

const badge = (verdict) =>
  html("span", { class: `badge v-${verdict}` }, html("i", { "aria-hidden": true }, data.marks[verdict]), " ", verdict);

// Several dtypes of one op on one lane, as one cell of the matrix.
function summary(cells) {
  const seen = new Set(cells.map((cell) => cell.verdict));
  for (const verdict of data.verdicts) if (sum(cells, verdict)) seen.add(verdict);
  const ids = [...new Set(cells.flatMap((cell) => cell.findings))];
  for (const id of ids) seen.add(findings.get(id).verdict);
  if (!cells.length) seen.add("untested");
  const passed = sum(cells, "pass");
  return {
    verdict: data.verdicts.find((verdict) => cells.some((cell) => cell.verdict === verdict)) ?? "untested",
    passed,
    total: FAILING.reduce((total, verdict) => total + sum(cells, verdict), passed),
    ids,
    seen,
  };
}

const searchTexts = new Map();

function searchText(id) {
  if (!searchTexts.has(id)) {
    const parts = findingElements.get(id).querySelectorAll("summary .gist, dd");
    searchTexts.set(id, [...findings.get(id).ops, ...[...parts].map((part) => part.textContent)].join(" "));
  }
  return searchTexts.get(id);
}

// The lanes, the ops with their cells, and the findings that pass the filters.
function select({ q, family, dtype, device, verdict }) {
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const says = (...texts) => words.every((word) => texts.some((text) => text.toLowerCase().includes(word)));
  const has = (seen) => !verdict || (verdict === "failing" ? FAILING : [verdict]).some((v) => seen.has(v));
  const lanes = data.lanes.filter((lane) => !device || lane.device === device);
  const ids = new Set();
  const rows = [];
  for (const [group, op] of data.ops.filter(([group]) => !family || group === family)) {
    const cells = lanes.map(({ label }) => {
      const dtypes = cellsOf(op, label).filter((cell) => !dtype || cell.dtype === dtype);
      const cell = summary(dtypes);
      const named = says(op, group, label);
      const found = cell.ids.filter((id) => named || says(op, group, label, searchText(id)));
      for (const id of found) if (has(new Set([findings.get(id).verdict]))) ids.add(id);
      // A cell with one failure among its passes is not what a reader means by passing, or by unsupported.
      const exact = ["pass", "unsupported"].includes(verdict);
      const matches = (named || found.length > 0) && has(exact ? new Set([cell.verdict]) : cell.seen);
      return { ...cell, dtypes, lane: label, matches };
    });
    const exists = !dtype || cells.some((cell) => cell.dtypes.length);
    if (exists && cells.some((cell) => cell.matches)) rows.push({ family: group, op, cells });
  }
  return { lanes, rows, ids };
}

function matrixCell(op, { lane, verdict, passed, total, seen, matches }) {
  const gap = verdict !== "untested" && seen.has("untested");
  const score = total ? `${passed} of ${total} pass` : "no case judged";
  const button = html(
    "button",
    {
      type: "button",
      "data-op": op,
      "data-lane": lane,
      "aria-label": `${op} on ${lane}: ${verdict}, ${score}${gap ? ", some dtypes untested" : ""}`,
    },
    badge(verdict),
    total > 0 && html("span", { class: "score" }, `${passed}/${total}`, gap && ` ${data.marks.untested}`),
  );
  return html("td", { class: `v-${verdict}${matches ? "" : " aside"}` }, button);
}

function matrix({ lanes, rows }) {
  const headings = lanes.map((lane, place) => {
    const cells = rows.map((row) => row.cells[place]);
    const count = new Set(cells.flatMap((cell) => cell.ids)).size;
    return [
      lane.label,
      html("small", { class: "version" }, lane.version),
      html(
        "small",
        {},
        html("span", {}, `${percent(sum(cells, "passed"), sum(cells, "total"))} pass`),
        html("span", {}, counted(count, "finding")),
      ),
    ];
  });
  const body = rows.flatMap(({ family, op, cells }, place) => {
    const row = [op, ...cells.map((cell) => matrixCell(op, cell))];
    if (family === rows[place - 1]?.family) return [row];
    return [html("tr", { class: "family" }, html("th", { colspan: lanes.length + 1 }, html("span", {}, family))), row];
  });
  return table(["op", ...headings], body);
}

const ulpCell = (cell) =>
  FAILING.includes(cell?.verdict) && cell.max_ulp != null
    ? html("td", { class: `v-${cell.verdict}` }, `${data.marks[cell.verdict]} ${magnitude(cell.max_ulp)}`)
    : magnitude(cell?.max_ulp);

function shareCell(cells) {
  const [checked, elements] = [sum(cells, "checked_elements"), sum(cells, "elements")];
  const text = percent(checked, elements);
  return checked < 0.9 * elements ? html("td", { class: "v-imprecise" }, `! ${text}`) : text;
}

const differenceColumns = (row) => [
  thousands(row.shared_cases),
  percent(row.differing_cases, row.shared_cases),
  magnitude(row.max_ulp),
];

// These are long, so each is built only while its <details> is open.
const FOLDED_TABLES = {
  ulps: ({ lanes, rows }) =>
    table(
      ["op", "dtype", ...lanes.map((lane) => lane.label)],
      rows.flatMap(({ op, cells }) =>
        data.dtypes.flatMap((dtype) => {
          const own = cells.map((cell) => cell.dtypes.find((part) => part.dtype === dtype));
          return own.some((cell) => cell?.max_ulp != null) ? [[op, dtype, ...own.map(ulpCell)]] : [];
        }),
      ),
    ),
  checked({ rows }) {
    const parts = rows.map(({ cells }) => cells.flatMap((cell) => cell.dtypes));
    const dtypes = data.dtypes.filter((dtype) => parts.some((own) => own.some((part) => part.dtype === dtype)));
    const shares = (own) => dtypes.map((dtype) => shareCell(own.filter((part) => part.dtype === dtype)));
    return table(["op", ...dtypes], rows.map(({ op }, place) => [op, ...shares(parts[place])]));
  },
  differences: ({ lanes, rows }) =>
    table(
      ["op", "pair", "shared cases", "differ", "most ULPs apart"],
      rows.flatMap(({ op }) =>
        [...new Set(lanes.flatMap((lane) => differencesOf(op, lane.label)))]
          .filter((row) => row.differing_cases)
          .map((row) => [op, `${row.first} · ${row.second}`, ...differenceColumns(row)]),
      ),
    ),
  times({ lanes, rows }) {
    const both = ([row]) => (row ? `${duration(row.median_compile_seconds)} / ${duration(row.median_run_seconds)}` : "–");
    return table(
      ["op", ...lanes.map((lane) => [lane.label, html("small", {}, "compile / run")])],
      rows.map(({ op }) => [op, ...lanes.map((lane) => both(timesOf(op, lane.label)))]),
    );
  },
};
