// What a cell of the matrix opens to.

const scrolling = (name, content) =>
  html("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": name }, content);

function dtypeTable(cells) {
  const rows = cells.map((cell) => {
    const { passed, total } = summary([cell]);
    const others = data.verdicts.filter((verdict) => verdict !== "pass" && cell[verdict]);
    return [
      cell.dtype,
      badge(cell.verdict),
      total ? `${passed}/${total}` : "–",
      others.map((verdict) => `${thousands(cell[verdict])} ${verdict}`).join(", "),
      shareCell([cell]),
      magnitude(cell.max_ulp),
    ];
  });
  return scrolling("Dtypes", table(["dtype", "verdict", "passed", "other cases", "checked", "worst ULP"], rows));
}

function reasonList(reasons) {
  const groups = new Map();
  for (const { verdict, detail, dtype } of reasons) {
    const key = `${verdict} ${detail}`;
    if (!groups.has(key)) groups.set(key, { verdict, detail, dtypes: [] });
    groups.get(key).dtypes.push(dtype);
  }
  const item = ({ verdict, detail, dtypes }) =>
    html("li", {}, badge(verdict), " ", html("b", {}, data.dtypes.filter((d) => dtypes.includes(d)).join(", ")), ": ", detail);
  return html("ul", { class: "reasons" }, [...groups.values()].map(item));
}

function findingCopy(id, place) {
  const copy = findingElements.get(id).cloneNode(true);
  copy.removeAttribute("id");
  copy.hidden = false;
  copy.open = place === 0;
  return copy;
}

// The op's error on one lane, in the filter's dtype if there is one, or else in the first that fails.
function curveFigure(op, lane, cells, wanted) {
  const plotted = cells.filter((cell) => data.curves[op]?.[cell.dtype]?.lanes[lane]);
  const chosen =
    plotted.find((cell) => cell.dtype === wanted) ?? plotted.find((cell) => FAILING.includes(cell.verdict)) ?? plotted[0];
  if (!chosen) return null;
  const { bins, lanes } = data.curves[op][chosen.dtype];
  const holder = html("div", {});
  plot(holder, { kind: "ulp", name: `${op} in ${chosen.dtype}`, bins, lanes: { [lane]: lanes[lane] } });
  return html("figure", {}, holder, html("figcaption", {}, "The grey area is what the op's bound allows."));
}

function cellDetails(op, lane, dtype) {
  const cells = cellsOf(op, lane);
  const { verdict, passed, total, ids } = summary(cells);
  const worstFirst = [...findingElements.keys()].filter((id) => ids.includes(id));
  const reasons = reasonsOf(op, lane);
  const [time] = timesOf(op, lane);
  const others = differencesOf(op, lane).map((row) => [row.first === lane ? row.second : row.first, ...differenceColumns(row)]);
  const section = (heading, content) => content && [html("h3", {}, heading), content];
  const remarks = [
    total > 0 && `${thousands(passed)} of ${counted(total, "case")} pass.`,
    verdict === "untested" && "No case ran.",
    op === "graphs" && "These are the programs of several ops.",
    time && `Median times: ${duration(time.median_compile_seconds)} to compile, ${duration(time.median_run_seconds)} to run.`,
  ];
  return [
    html(
      "header",
      {},
      html("h2", { id: "cell-title" }, `${op} on ${lane} `, badge(verdict)),
      html("form", { method: "dialog" }, html("button", {}, "Close")),
    ),
    html(
      "div",
      { class: "body" },
      html("p", { class: "muted" }, remarks.filter(Boolean).join(" ")),
      section(counted(ids.length, "finding"), ids.length > 0 && worstFirst.map(findingCopy)),
      section("By dtype", cells.length > 0 && dtypeTable(cells)),
      section("Why cases were not judged", reasons.length > 0 && reasonList(reasons)),
      section("Error against input", curveFigure(op, lane, cells, dtype)),
      section(
        "Against other back ends",
        others.length > 0 && scrolling("Differences", table(["back end", "shared cases", "differ", "most ULPs apart"], others)),
      ),
    ),
  ];
}
