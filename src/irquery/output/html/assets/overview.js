// The overview of a training job: the verdict on the ranks, their peaks, and the layers of the chosen one.

/* global MEASURES, NO_SELECTION, barText, button, byId, data, exactText, fill, html, memoryChart, memoryNotes, meter, momentLine, momentRows, noteRows, openCompile, percent, select, selectMoment, span, stagesOf, state */
/* exported renderOverview, renderPages */

const MOST_LINES_AT_PEAK = 6;
const MOST_BRANCHES = 200;

const compileNumber = () => data.compiles.indexOf(openCompile());

// A compile that does not train has no overview, so the page then shows the step with the highest peak.
function showOverview(number = compileNumber()) {
  const step = number in data.overview.layers ? number : data.overview.first;
  select({ page: "overview", ...(step !== compileNumber() && { ...NO_SELECTION, stage: data.compiles[step].opening }) });
}

function renderPages() {
  if (!data.overview) return;
  const tab = (name, isPressed, open) => button(`page-${name}`, { class: "tab", "aria-pressed": isPressed }, open, name);
  fill(byId("pages"), tab("Overview", state.page !== null, () => showOverview()), tab("Passes and nodes", state.page === null, () => select({})));
}

function stepButton(number, label) {
  const { title, memory } = data.compiles[number];
  const attributes = { class: "tab", "aria-pressed": number === compileNumber(), title: memory.bytes ? `${title}: ${exactText(memory.bytes)} bytes` : title };
  return button(`step-${number}`, attributes, () => showOverview(number), label);
}

function peakRows() {
  const { peaks, layers } = data.overview;
  if (!peaks.length) return html("p", { class: "steps" }, Object.keys(layers).map((number) => stepButton(+number, data.compiles[number].title)));
  const row = ({ title, compiles }) => {
    const { bytes, text, reason } = data.compiles[compiles[0]].memory;
    const figure = meter(text, bytes, data.compiles[data.overview.first].memory.bytes, bytes ? `${exactText(bytes)} bytes` : reason);
    const choices = compiles.length === 1 ? stepButton(compiles[0], title) : [span("", title), compiles.map((number) => stepButton(number, data.compiles[number].rank))];
    return html("div", { class: "share" }, figure, span("steps", choices));
  };
  return html("div", { id: "peaks" }, peaks.map(row));
}

function memoryPart() {
  const { title, memory } = openCompile();
  const heading = html("h2", {}, `Memory over the step: ${title}`);
  if (!memory.columns) return [heading, memory.reason && html("p", { class: "warning" }, `There is no chart: ${memory.reason}.`), memoryNotes()];
  return [heading, memoryChart(memory.peak), momentLine(memory.peak), momentRows(memory.peak, MOST_LINES_AT_PEAK), memoryNotes()];
}

// A branch with half of the FLOPs starts open. The state lists those that the user has opened or closed.
function isOpen(branch, path, root) {
  return (2 * branch.flops >= root.flops && root.flops > 0) !== state.toggled.split(" ").includes(path);
}

function toggle(path) {
  const paths = state.toggled.split(" ").filter(Boolean);
  const toggled = paths.includes(path) ? paths.filter((each) => each !== path) : [...paths, path];
  select({ page: "overview", toggled: toggled.join(" ") });
}

// `path` is empty for the whole step.
function layerRow(branch, path, root) {
  const compile = openCompile();
  const search = path && `layer:${path}.*`;
  const stage = stagesOf(compile).find((number) => data.defaults.includes(number)) ?? compile.opening;
  const openCost = () => select({ ...NO_SELECTION, stage, search, view: "ranking", bars: +branch.flops || branch.unknownFlops ? "flops" : "bytes" });
  const openCollectives = () => select({ ...NO_SELECTION, stage, search: `${search} collectives`.trim() });
  const openMemory = () => selectMoment(compile.memory.peak, { search });
  const figure = (name, measure, unknown) => {
    const known = `${exactText(branch[name])} ${MEASURES[measure].label}, ${percent(branch[name], +root[name])} of all`;
    const title = unknown ? `at least ${known}` : known;
    return meter(barText({ value: +branch[name], unknown }, measure), +branch[name], +root[name], title);
  };
  const alive = figure("memory", "bytes", !compile.memory.bytes);
  const opened = isOpen(branch, path, root);
  const foldAttributes = { class: "fold", "aria-expanded": opened, "aria-label": `The layers in ${path}` };
  const fold = path && branch.branches.length ? button(`fold-${path}`, foldAttributes, () => toggle(path), opened ? "▾" : "▸") : span("fold");
  const name = html("th", { scope: "row" }, fold, button(`layer-${path}`, { class: "link" }, openCost, branch.name || "the whole step"), branch.blocks > 1 && span("blocks", ` × ${branch.blocks}`));
  name.style.setProperty("--depth", path ? path.split(".").length - 1 : 0);
  const hasAlive = compile.memory.columns && +branch.memory > 0;
  const traffic = figure("traffic", "bytes", !data.overview.isWhole);
  return html(
    "tr",
    { "data-layer": path },
    name,
    html("td", { class: "flops" }, figure("flops", "flops", branch.unknownFlops || !data.overview.isWhole)),
    html("td", { class: "memory" }, hasAlive ? button(`alive-${path}`, {}, openMemory, alive) : alive),
    html("td", { class: "traffic" }, +branch.traffic ? button(`traffic-${path}`, {}, openCollectives, traffic) : traffic),
  );
}

function branchRows(parent, parentPath, root) {
  const rows = parent.branches.slice(0, MOST_BRANCHES).map((branch) => {
    const path = parentPath ? `${parentPath}.${branch.name}` : branch.name;
    return [layerRow(branch, path, root), isOpen(branch, path, root) && branchRows(branch, path, root)];
  });
  const more = parent.branches.length - MOST_BRANCHES;
  return [rows, more > 0 && html("tr", {}, html("td", { class: "faint" }, `${more} smaller layers`))];
}

function layersPart() {
  const root = data.overview.layers[compileNumber()];
  const heading = html("h2", {}, `Layers: ${openCompile().title}`);
  if (!root) return [heading, html("p", { class: "faint" }, "This compile has no training step.")];
  const titles = ["Layer", "FLOPs", "Results at the peak", "Traffic"].map((title) => html("th", { scope: "col" }, title));
  const meaning = root.branches.some(({ name }) => name !== "(none)")
    ? "A row sums all its blocks, and the layers inside them. (none) is what runs outside every layer."
    : "This dump names no layers. They need the stage type_inference, from MindSpore 2.3 on.";
  return [
    heading,
    html("table", { id: "layer-tree" }, html("thead", {}, html("tr", {}, titles)), html("tbody", {}, layerRow(root, "", root), branchRows(root, "", root))),
    html("p", { class: "faint" }, meaning),
    noteRows(data.overview.notes),
  ];
}

function renderOverview() {
  const [verdict, ...notes] = data.collectives?.notes ?? [];
  const ranks = [html("h2", {}, data.overview.peaks.length ? "Peak memory" : "Training steps"), peakRows()];
  const collectives = verdict && [html("h2", {}, "Collectives"), html("p", { id: "verdict", class: "strong" }, verdict[1]), noteRows(notes)];
  fill(byId("overview"), html("div", {}, collectives, ranks, memoryPart()), html("div", {}, layersPart()));
}
