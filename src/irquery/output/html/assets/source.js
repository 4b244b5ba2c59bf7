// One source file, with a bar for each line at this stage.

let drawnSource = "";
let shownFile = null;

// A file can have been edited between two compiles. Each stage is shown with the text that it was compiled from.
const versionOf = (file, graph) => file.versions[file.versionOfQuotes[graph.quotes]];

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

function sourceLine([number, text, place], bars, most) {
  const sum = place === null ? undefined : bars.sums.get(place);
  const meter = html("span", { class: "meter", title: sum && barTitle(sum) }, place !== null && bars.whyUnknown ? "?" : barText(sum));
  meter.style.setProperty("--share", `${sum?.value ? Math.max(4, (100 * sum.value) / most) : 0}%`);
  const parts = [meter, span("number", number), span("code", text)];
  if (place === null) return html("div", { class: "line idle", "data-line": number }, parts);
  const toggle = () => select({ line: state.line === place ? null : place, stage: state.line === place ? state.stage : stageForLine(place), file: shownFile, node: null, removed: null, list: null });
  return button(`line-${place}`, { class: sum ? "line" : "line idle", "data-line": number, "data-place": place }, toggle, parts);
}

function drawSource(graph) {
  const bars = currentBars();
  const file = data.files[shownFile];
  const { lines, isWhole } = versionOf(file, graph);
  const most = lines.reduce((most, [, , place]) => Math.max(most, (place !== null && bars.sums.get(place)?.value) || 0), 0);
  const rows = lines.map((line, index) => [index > 0 && line[0] > lines[index - 1][0] + 1 && html("div", { class: "gap" }), sourceLine(line, bars, most)]);
  fill(byId("source"), rows.length ? rows : empty("This compile quotes no line of this file.")).classList.toggle("costs", state.bars !== null);
  const notes = [
    ...barNotes(bars),
    !isWhole && "Only the lines that the dump quotes.",
    file.versions.length > 1 && "This file differs between compiles; this is the text of the open one.",
  ];
  fill(byId("source-note"), notes.filter(Boolean).join(" "));
  byId("bars").value = state.bars ?? "nodes";
  byId("file").value = shownFile;
  byId("file").title = file.path;
}

function renderSource(hasMoved) {
  const pane = byId("source");
  if (!data.files.length) return fill(pane, empty("This dump has no source locations."));
  const { graph } = data.stages[state.stage];
  const node = selected();
  const here = node && placeOf(node.stage.graph, node.row);
  const before = shownFile;
  shownFile = state.file ?? places[here ?? state.line]?.file ?? shownFile ?? busiestFile(graph);
  const key = `${shownFile} ${state.stage} ${state.bars} ${state.search}`;
  if (key !== drawnSource) drawSource(graph);
  drawnSource = key;
  for (const line of pane.querySelectorAll("button")) {
    line.classList.toggle("here", +line.dataset.place === here);
    line.setAttribute("aria-pressed", +line.dataset.place === state.line);
  }
  const marked = pane.querySelector(".here") ?? pane.querySelector('[aria-pressed="true"]');
  if (before !== shownFile) pane.scrollTop = 0;
  if (before !== shownFile || hasMoved) reveal(pane, marked ?? (before === shownFile ? null : pane.querySelector("button:not(.idle)")));
}

function listFiles() {
  const group = (label, isLibrary) => {
    const options = data.files.map((file, number) => file.isLibrary === isLibrary && html("option", { value: number }, file.label));
    return options.some(Boolean) && html("optgroup", { label }, options);
  };
  fill(byId("file"), group("Your files", false), group("Libraries", true)).hidden = !data.files.length;
  const measures = Object.entries(MEASURES).filter(([name]) => name !== "time" || data.times);
  fill(byId("bars"), measures.map(([name, { label }]) => html("option", { value: name }, label))).parentNode.hidden = !data.files.length;
  byId("bars").onchange = (event) => select({ bars: event.target.value === "nodes" ? null : event.target.value });
  byId("file").onchange = (event) => select({ file: +event.target.value });
}
