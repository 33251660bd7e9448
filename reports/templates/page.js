// The page's state lives in the URL's query, so that any view can be linked to.

const FILTERS = ["q", "family", "dtype", "device", "verdict"];
const FIRST_FINDINGS = 25;
const state = Object.fromEntries([...FILTERS, "op", "backend", "plot", "plotdtype"].map((name) => [name, ""]));
const filters = one("#filters");
const dialog = one("#cell");
let selection;
let allFindings = false;

function remember(changes) {
  Object.assign(state, changes);
  const query = new URLSearchParams(Object.entries(state).filter(([, value]) => value)).toString();
  const url = new URL(location.href);
  url.search = query;
  try {
    history.replaceState(null, "", url);
  } catch {
    // A sandboxed frame may not change its URL. The page works without.
  }
}

// A value that the run lacks, as from a link to another run, falls back to the first option.
function choose(field, value) {
  field.value = value;
  if (field.selectedIndex < 0) field.selectedIndex = 0;
  return field.value;
}

const options = (values) => [...new Set(values)].map((value) => new Option(value, value));

function showFindings() {
  let shown = 0;
  for (const [id, element] of findingElements) {
    element.hidden = !selection.ids.has(id) || (++shown > FIRST_FINDINGS && !allFindings);
  }
  one("#finding-list").classList.add("picked");
  const total = counted(findingElements.size, "finding");
  one("#findings-shown").textContent = shown < findingElements.size ? `The filters leave ${shown} of ${total}.` : `${total}.`;
  one("#all-findings").hidden = allFindings || shown <= FIRST_FINDINGS;
  one("#all-findings").textContent = `Show all ${thousands(shown)}`;
}

function showFolded(details) {
  details.lastElementChild.replaceChildren(details.open ? FOLDED_TABLES[details.dataset.table](selection) : "");
}

function showResults() {
  selection = select(state);
  const nothing = html("p", { class: "empty" }, "No op matches these filters.");
  one("#matrix").replaceChildren(selection.rows.length ? matrix(selection) : nothing);
  one("#shown").textContent = `${selection.rows.length} of ${counted(data.ops.length, "op")}.`;
  showFindings();
  document.querySelectorAll("[data-table]").forEach(showFolded);
}

function showCell() {
  if (!familyOf.has(state.op) || !data.lanes.some((lane) => lane.label === state.backend)) return;
  dialog.replaceChildren(...cellDetails(state.op, state.backend, state.dtype));
  dialog.showModal();
}

function showCurve() {
  const fields = one("#curve-choice")?.elements;
  if (!fields) return;
  const failing = (op) => data.lanes.some(({ label }) => cellsOf(op, label).some((cell) => cell.imprecise));
  const ops = Object.keys(data.curves);
  fields.plot.replaceChildren(...options(ops));
  const op = choose(fields.plot, state.plot || ops.find(failing) || ops[0]);
  fields.plotdtype.replaceChildren(...options(data.dtypes.filter((dtype) => dtype in data.curves[op])));
  const dtype = choose(fields.plotdtype, state.plotdtype);
  plot(one("#curve > div"), { kind: "ulp", name: `${op} in ${dtype}`, ...data.curves[op][dtype] });
}

// A link to a finding opens it, whatever the filters hide.
function reveal(hash) {
  const element = findingElements.get(new URLSearchParams(`id=${hash.slice(1).replaceAll("+", "%2B")}`).get("id"));
  if (!element) return;
  element.hidden = false;
  element.open = true;
  element.scrollIntoView();
}

async function copyScript(button) {
  const script = button.closest(".evidence").querySelector(".script");
  let copied = true;
  try {
    await navigator.clipboard.writeText(script.textContent);
  } catch {
    // A page served over plain HTTP has no clipboard object.
    getSelection().selectAllChildren(script);
    copied = document.execCommand("copy");
  }
  one("#announce").textContent = button.textContent = copied ? "Copied" : "Selected: press Ctrl+C";
  setTimeout(() => (button.textContent = "Copy script"), 2000);
}

// The matrix is one stop for the Tab key, and the arrow keys move within it.
function moveInMatrix(event) {
  const buttons = [...one("#matrix").querySelectorAll("button")];
  const across = selection.lanes.length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  const place = buttons.indexOf(event.target);
  if (!step || place < 0 || !buttons[place + step]) return;
  event.preventDefault();
  event.target.tabIndex = -1;
  buttons[place + step].tabIndex = 0;
  buttons[place + step].focus();
}

function filter(values) {
  remember(Object.fromEntries(FILTERS.map((name) => [name, choose(filters.elements[name], values(name))])));
  showResults();
  one("#matrix").querySelectorAll("button").forEach((button, place) => (button.tabIndex = place ? -1 : 0));
}

function start() {
  filters.elements.family.append(...options(familyOf.values()));
  filters.elements.dtype.append(...options(data.dtypes));
  filters.elements.device.append(...options(data.lanes.map((lane) => lane.device)));
  filters.elements.verdict.append(new Option("any failure", "failing"), ...options(data.verdicts));
  const query = new URLSearchParams(location.search);
  for (const name in state) state[name] = query.get(name) ?? "";
  filter((name) => state[name]);
  showCurve();
  showCell();
  reveal(location.hash);

  const refilter = () => {
    if (FILTERS.some((name) => filters.elements[name].value !== state[name])) {
      filter((name) => filters.elements[name].value);
    }
  };
  filters.addEventListener("input", refilter);
  filters.addEventListener("change", refilter);
  filters.addEventListener("reset", () => filter(() => ""));
  filters.addEventListener("submit", (event) => event.preventDefault());
  one("#curve-choice")?.addEventListener("change", ({ target }) => {
    remember({ [target.name]: target.value });
    showCurve();
  });
  one("#matrix").addEventListener("keydown", moveInMatrix);
  dialog.addEventListener("close", () => dialog.open || remember({ op: "", backend: "" }));
  for (const details of document.querySelectorAll("[data-table]")) {
    details.addEventListener("toggle", () => showFolded(details));
  }
  addEventListener("hashchange", () => reveal(location.hash));
  document.addEventListener("click", ({ target }) => {
    const cell = target.closest("[data-op]")?.dataset;
    if (cell) {
      remember({ op: cell.op, backend: cell.lane });
      showCell();
    } else if (target.matches(".copy")) {
      copyScript(target);
    } else if (target.id === "all-findings") {
      allFindings = true;
      showFindings();
    } else if (target === dialog) {
      dialog.close();
    } else if (target.hash && target.hash === location.hash) {
      reveal(target.hash);
    }
  });
}

start();
