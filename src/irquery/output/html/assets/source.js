// One source file, with a bar for the nodes of each line at this stage.

let drawnSource = "";
let shownFile = null;

function countsByPlace(graph) {
  const byOrigin = new Map();
  column(graph, "origin").slice(0, graph.nodeCount).forEach((origin) => byOrigin.set(origin, (byOrigin.get(origin) ?? 0) + 1));
  const counts = places.map(() => 0);
  byOrigin.forEach((count, origin) => data.placesOfOrigin[origin].forEach((place) => (counts[place] += count)));
  return counts;
}

// The user's file that is the innermost for the most lines.
function busiestFile(counts) {
  const scores = data.files.map((file) => (file.isLibrary ? 0 : 1e6) + file.lines.filter(([, , place]) => counts[place]).length);
  return scores.indexOf(Math.max(...scores));
}

function sourceLine([number, text, place], counts, most, isUnknown) {
  const count = counts[place] ?? 0;
  const meter = span("meter", place !== null && isUnknown ? "?" : count || "");
  meter.style.setProperty("--share", `${count ? Math.max(4, (100 * count) / most) : 0}%`);
  const parts = [meter, span("number", number), span("code", text)];
  if (place === null) return html("div", { class: "line idle", "data-line": number }, parts);
  const toggle = () => select({ line: state.line === place ? null : place, file: shownFile, node: null, removed: null, list: null });
  return button(`line-${place}`, { class: count ? "line" : "line idle", "data-line": number, "data-place": place }, toggle, parts);
}

function drawSource(graph) {
  const counts = (graph.countsByPlace ??= countsByPlace(graph));
  const file = data.files[shownFile];
  const most = file.lines.reduce((most, [, , place]) => Math.max(most, counts[place] ?? 0), 1);
  const isUnknown = graph.lacks.includes("locations");
  const lines = file.lines.map((line, index) => [
    index > 0 && line[0] > file.lines[index - 1][0] + 1 && html("div", { class: "gap" }),
    sourceLine(line, counts, most, isUnknown),
  ]);
  fill(byId("source"), lines);
  fill(byId("source-note"), isUnknown ? "this stage has no locations" : file.isWhole ? "" : "the lines that the dump quotes");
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
  shownFile = state.file ?? places[here ?? state.line]?.file ?? shownFile ?? busiestFile(countsByPlace(graph));
  const key = `${shownFile} ${state.stage}`;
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
  byId("file").onchange = (event) => select({ file: +event.target.value });
}
