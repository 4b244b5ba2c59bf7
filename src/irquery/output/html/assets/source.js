// One source file, with a bar for each line at this stage.

let drawnSource = "";
let shownFile = null;

// A file can have been edited between two compiles. Each stage is shown with the text that it was compiled from.
const versionOf = (file, graph) => file.versions[file.versionOfQuotes[(shownFailure()?.stage === null ? shownFailure() : graph).quotes]];

function lineText(place, graph) {
  const { file, line } = places[place];
  return versionOf(data.files[file], graph).lines.find(([number]) => number === line)?.[1] ?? "";
}

// The user's file that has the most lines with nodes.
function busiestFile(graph) {
  const { sums } = nodeBars(graph, []);
  const scores = data.files.map((file) => (file.isLibrary ? 0 : 1e6) + file.places.filter(([, place]) => sums.has(place)).length);
  return scores.indexOf(Math.max(...scores));
}

function toggleLine(place) {
  const isOff = state.line === place;
  select({ line: isOff ? null : place, stage: isOff ? state.stage : stageForLine(place), file: places[place].file, node: null, removed: null, list: null });
}

function sourceLine([number, text, place], bars, most) {
  const sum = place === null ? undefined : bars.sums.get(place);
  const bar = meter(place !== null && bars.whyUnknown ? "?" : barText(sum), sum?.value, most, sum && barTitle(sum, bars.total));
  const parts = [span("margin", bar, span("number", number), span("doubt warning", sum?.isUnsure && "?")), span("code", text)];
  if (place === null) return html("div", { class: "line idle", "data-line": number }, parts);
  return button(`line-${place}`, { class: sum ? "line" : "line idle", "data-line": number, "data-place": place }, () => toggleLine(place), parts);
}

// Says how much of the cost is in the open file, if a line of another file has more than any here.
function elsewhereNote(bars) {
  const [place, top] = largestFirst(bars.sums).find(([each]) => each !== null) ?? [];
  if (!bars.total || !top || places[place].file === shownFile) return null;
  const here = [...bars.sums].reduce((sum, [each, { value }]) => sum + (places[each]?.file === shownFile ? value : 0), 0);
  const link = button("top-line", { class: "link" }, () => selectLine(place), places[place].label);
  return [`This file has ${percent(here, bars.total)} of all; `, link, ` alone has ${percent(top.value, bars.total)}.`];
}

function drawSource(graph) {
  const bars = currentBars();
  const file = data.files[shownFile];
  const { lines, isWhole } = versionOf(file, graph);
  // All of the user's files have one scale. A library's line can hold every node, so it counts only in its own file.
  const isOnScale = (place) => place !== null && (!places[place].isLibrary || places[place].file === shownFile);
  const most = [...bars.sums].reduce((most, [place, { value }]) => (isOnScale(place) ? Math.max(most, value) : most), 0);
  const rows = lines.map((line, index) => [index > 0 && line[0] > lines[index - 1][0] + 1 && html("div", { class: "gap" }), sourceLine(line, bars, most)]);
  fill(byId("source"), rows.length ? rows : empty("This compile quotes no line of this file.")).classList.toggle("costs", state.bars !== null);
  const notes = [
    elsewhereNote(bars),
    ...barNotes(bars),
    !isWhole && `Only the lines that the ${hasDump ? "dump" : "log"} quotes.`,
    file.versions.length > 1 && "This file differs between compiles; this is the text of the open one.",
  ];
  fill(byId("source-note"), notes.filter(Boolean).map((note) => [note, " "]));
  byId("file").value = shownFile;
  byId("file").title = file.path;
}

// `moved` says what has changed since the last time: the compile, the line, or the node.
function renderSource(moved) {
  const pane = byId("source");
  if (!data.files.length) return fill(pane, empty("This dump has no source locations."));
  const { graph } = data.stages[state.stage];
  const node = selected();
  const here = shownFailure()?.place ?? (node && placeOf(node.stage.graph, node.row));
  const before = shownFile;
  shownFile = state.file ?? places[here ?? state.line]?.file ?? (moved.compile ? null : shownFile) ?? busiestFile(graph);
  const key = `${shownFile} ${state.stage} ${state.bars} ${state.search} ${shownFailure()?.quotes}`;
  if (key !== drawnSource) drawSource(graph);
  drawnSource = key;
  for (const line of pane.querySelectorAll("button")) {
    line.classList.toggle("here", +line.dataset.place === here);
    line.setAttribute("aria-pressed", +line.dataset.place === state.line);
  }
  const [ofNode, pressed] = [".here", '[aria-pressed="true"]'].map((selector) => pane.querySelector(selector));
  const marked = moved.line ? pressed ?? ofNode : ofNode ?? pressed;
  const isNewText = before !== shownFile || moved.compile;
  if (before !== shownFile) pane.scrollTo(0, 0);
  if (isNewText || moved.line || moved.node || moved.view) reveal(pane, marked ?? (isNewText ? pane.querySelector("button:not(.idle)") : null));
}

const VIEWS = { source: "Source", ranking: "Cost", memory: "Memory" };

// The pane shows the source, the ranking or the memory.
function renderView(moved) {
  const view = state.view ?? "source";
  const open = (name) => select({ view: name === "source" ? null : name, ...(name === "ranking" && { bars: state.bars ?? (data.times ? "time" : "flops") }) });
  fill(byId("views"), Object.entries(VIEWS).map(([name, label]) => button(`view-${name}`, { class: "tab", id: `view-${name}`, "aria-pressed": name === view }, () => open(name), label)));
  for (const name in VIEWS) byId(name).hidden = name !== view;
  byId("file").hidden = view !== "source" || !data.files.length;
  byId("bars").parentNode.hidden = view === "memory" || !data.files.length;
  byId("bars").value = state.bars ?? "nodes";
  byId("bars").options[0].disabled = view === "ranking";
  if (view === "source") return renderSource(moved);
  drawnSource = "";
  if (moved.compile) shownFile = null;
  if (view === "ranking") renderRanking();
  else renderMemory();
}

function listFiles() {
  const group = (label, isLibrary) => {
    const options = data.files.map((file, number) => file.isLibrary === isLibrary && html("option", { value: number }, file.label));
    return options.some(Boolean) && html("optgroup", { label }, options);
  };
  fill(byId("file"), group("Your files", false), group("Libraries", true));
  const measures = Object.entries(MEASURES).filter(([name]) => name !== "time" || data.times);
  fill(byId("bars"), measures.map(([name, { label }]) => html("option", { value: name }, label)));
  byId("bars").onchange = (event) => select({ bars: event.target.value === "nodes" ? null : event.target.value });
  byId("file").onchange = (event) => select({ file: +event.target.value });
}
