// The figure beside each source line: a sum over the nodes that the search finds.

function scaled(value, units) {
  const power = Math.min(units.length - 1, Math.floor(Math.log10(value) / 3));
  return `${power ? (value / 1000 ** power).toFixed(1) : value} ${units[power]}`.trim();
}

// `offset` is where a row's cost has the figure. The next value says whether a part of it is unknown.
const MEASURES = {
  nodes: { label: "nodes", text: String },
  flops: { label: "FLOPs", offset: 0, text: (value) => scaled(value, ["", "k", "M", "G", "T", "P"]) },
  bytes: { label: "bytes", offset: 2, text: (value) => scaled(value, ["B", "kB", "MB", "GB"]) },
  time: { label: "time", text: (value) => (value < 0.005 ? "<0.01 ms" : `${value.toFixed(2)} ms`) },
};

function barText(sum, measure = state.bars ?? "nodes") {
  if (!sum?.value) return sum?.unknown ? "?" : "";
  return MEASURES[measure].text(sum.value) + (sum.unknown ? "+?" : "");
}

const percent = (value, total) => `${((100 * value) / (total || 1)).toFixed(1)}%`;

// A large figure comes as a text, since a number would lose its last digits.
const exactText = (figure) => BigInt(figure).toLocaleString("en");

function barTitle({ value, unknown }, total, measure = state.bars ?? "nodes") {
  const unit = measure === "time" ? "ms" : MEASURES[measure].label;
  return `${value.toLocaleString("en")} ${unit}${total ? `, ${percent(value, total)} of all` : ""}${unknown ? `; unknown for ${plural(unknown, "node")}` : ""}`;
}

function meter(text, value, most, title) {
  const element = html("span", { class: "meter", title }, text);
  element.style.setProperty("--share", value ? `max(1px, ${(100 * value) / most}%)` : "0");
  return element;
}

function addTo(sums, key, value, unknown = 0, isUnsure = false) {
  if (!sums.has(key)) sums.set(key, { value: 0, unknown: 0, isUnsure: false });
  const sum = sums.get(key);
  sum.value += value;
  sum.unknown += unknown;
  sum.isUnsure ||= isUnsure;
}

// Sums by line and by layer. The key `null` collects what has none.
const newSums = (note) => ({ sums: new Map(), layers: new Map(), total: 0, unknown: 0, note });

function addCost(bars, graph, row, value, unknown = 0, layer = cell(graph, "layer", row)) {
  if (!value && !unknown) return;
  addTo(bars.sums, costPlace(graph, row), value, unknown, isUnsure(graph, row));
  addTo(bars.layers, layer?.split(".").slice(0, state.layers ?? undefined).join(".") ?? null, value, unknown, isUnsure(graph, row));
  bars.total += value;
  bars.unknown += unknown;
}

const unknownBars = (whyUnknown) => ({ ...newSums(), whyUnknown });

// As with `--at`, a node counts for each line of its stacks, and not for a near line.
function nodeBars(graph, filters) {
  const passes = passing(graph, filters);
  const origins = column(graph, "origin");
  const counts = new Map();
  for (let row = 0; row < graph.nodeCount; row++) {
    if (passes(row)) counts.set(origins[row], (counts.get(origins[row]) ?? 0) + 1);
  }
  const sums = new Map();
  counts.forEach((count, origin) => data.placesOfOrigin[origin].forEach((place) => addTo(sums, place, count, 0, data.values.origin[origin][5])));
  return { sums };
}

// As with `cost`, a node counts for one line, which may be a near line.
function costPlace(graph, row) {
  const [place] = cell(graph, "origin", row);
  return places[place]?.line > 0 ? place : null;
}

// As with `cost`, the sums are over all graphs of the stage. Layers that share a node each have their part of it.
function costBars(graphs, filters) {
  if (data.stages[state.stage].graph.lacks.includes("types")) return unknownBars("This stage has no types.");
  const { offset } = MEASURES[state.bars];
  const bars = newSums();
  for (const graph of graphs) {
    const passes = passing(graph, filters);
    for (let row = 0; row < graph.nodeCount; row++) {
      if (!passes(row)) continue;
      const [cost, shares] = [cell(graph, "cost", row), cell(graph, "shares", row)];
      if (!shares.length) addCost(bars, graph, row, cost[offset], cost[offset + 1]);
      for (const [layer, flops, bytes] of shares) {
        if (layerPasses(layer, filters)) addCost(bars, graph, row, state.bars === "flops" ? flops : bytes, cost[offset + 1], layer);
      }
    }
  }
  const notes = [
    graphs.length > 1 && `The figures cover all ${graphs.length} graphs of this stage.`,
    graphs.some((graph) => graph.hasControlFlow) && "A loop counts as one pass, and every branch as taken.",
    bars.unknown && `${plural(bars.unknown, "node")} with a dynamic shape or no formula: shown as ?, and left out of the shares.`,
    data.defaults.includes(state.stage) && openCompile().leftOut.map((text) => `Note: ${text}.`).join(" "),
  ];
  return { ...bars, note: notes.filter(Boolean).join(" ") };
}

const timedKernels = () => data.times.find(({ stages }) => stages.includes(state.stage))?.kernels;

// The final graph in which a line takes the most time. Only it has all the kernels that the line's bar counts.
function stageOfTime(place) {
  const sums = new Map();
  for (const [time, [stage, row]] of timedKernels() ?? []) {
    if (costPlace(data.stages[stage].graph, row) === place) addTo(sums, stage, time);
  }
  return largestFirst(sums)[0]?.[0] ?? state.stage;
}

const largestFirst = (sums) => [...sums].sort(([, a], [, b]) => b.value - a.value);

// Only kernels have times, so every stage of a compile shows those of its final graphs.
function timeBars(filters) {
  const kernels = timedKernels();
  if (!kernels) return unknownBars("The profile has no kernel of this compile.");
  const passes = (test, [stage, row]) => passing(data.stages[stage].graph, [test])(row);
  // The back end gives an expanded kernel a scope of its own. As with `cost`, its origin has the user's scope.
  const isFound = (kernel, origin) => filters.every((test) => passes(test, kernel) || (origin && test.needs.includes("scopes") && passes(test, origin)));
  const lost = data.timeNotFound ? ` The shares leave out ${MEASURES.time.text(data.timeNotFound)} that fit no node.` : "";
  const bars = newSums(`Times are those of the kernels in this compile's final graphs. The ${data.timeMeaning}.${lost}`);
  for (const [time, kernel, origin] of kernels) {
    if (isFound(kernel, origin)) addCost(bars, data.stages[kernel[0]].graph, kernel[1], time);
  }
  return bars;
}

function currentBars(filters = searchTests(state.search)) {
  const { graph } = data.stages[state.stage];
  if (state.bars === "time") return timeBars(filters);
  const graphs = state.bars === null ? [graph] : data.stages[state.stage].graphs.map((number) => data.stages[number].graph);
  const lacks = graphs.every((each) => each.lacks.includes("locations")) ? "locations" : graphs.every((each) => lacking(each, filters)) && lacking(graph, filters);
  if (lacks) return unknownBars(`This stage has no ${lacks}.`);
  return state.bars === null ? nodeBars(graph, filters) : costBars(graphs, filters);
}

function barNotes({ sums, note, whyUnknown }) {
  if (whyUnknown) return [whyUnknown];
  const rest = barText(sums.get(null));
  const hasUnsure = [...sums].some(([place, sum]) => sum.isUnsure && places[place]?.file === shownFile);
  return [state.search.trim() && "The bars follow the search.", rest && `Without a line of yours: ${rest}.`, note, hasUnsure && "A ? marks a line that may be wrong."];
}
