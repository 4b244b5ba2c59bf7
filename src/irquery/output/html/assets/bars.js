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

function barTitle({ value, unknown }) {
  const unit = state.bars === "time" ? "ms" : MEASURES[state.bars ?? "nodes"].label;
  return `${value.toLocaleString("en")} ${unit}${unknown ? `; unknown for ${plural(unknown, "node")}` : ""}`;
}

// The place `null` collects what has no line of the user's.
function addTo(sums, place, value, unknown = 0) {
  if (!sums.has(place)) sums.set(place, { value: 0, unknown: 0 });
  sums.get(place).value += value;
  sums.get(place).unknown += unknown;
}

const unknownBars = (whyUnknown) => ({ sums: new Map(), whyUnknown });

// As with `--at`, a node counts for each line of its stacks, and not for a near line.
function nodeBars(graph, filters) {
  const passes = passing(graph, filters);
  const origins = column(graph, "origin");
  const counts = new Map();
  for (let row = 0; row < graph.nodeCount; row++) {
    if (passes(row)) counts.set(origins[row], (counts.get(origins[row]) ?? 0) + 1);
  }
  const sums = new Map();
  counts.forEach((count, origin) => data.placesOfOrigin[origin].forEach((place) => addTo(sums, place, count)));
  return { sums };
}

// As with `cost`, a node counts for one line, which may be a near line.
function costPlace(graph, row) {
  const [place] = cell(graph, "origin", row);
  return places[place]?.line > 0 ? place : null;
}

function costBars(graph, filters) {
  if (graph.lacks.includes("types")) return unknownBars("This stage has no types.");
  const passes = passing(graph, filters);
  const { offset } = MEASURES[state.bars];
  const sums = new Map();
  for (let row = 0; row < graph.nodeCount; row++) {
    const cost = cell(graph, "cost", row);
    if (passes(row)) addTo(sums, costPlace(graph, row), cost[offset], cost[offset + 1]);
  }
  return { sums, note: "Each node counts once, however often it runs." };
}

// Only kernels have times, so every stage of a compile shows those of its final graphs.
function timeBars(filters) {
  const kernels = data.times.find(({ stages }) => stages.includes(state.stage))?.kernels;
  if (!kernels) return unknownBars("The profile has no kernel of this compile.");
  const passes = (test, [stage, row]) => passing(data.stages[stage].graph, [test])(row);
  // The back end gives an expanded kernel a scope of its own. As with `cost`, its origin has the user's scope.
  const isFound = (kernel, origin) => filters.every((test) => passes(test, kernel) || (origin && test.needs.includes("scopes") && passes(test, origin)));
  const sums = new Map();
  for (const [time, kernel, origin] of kernels) {
    if (isFound(kernel, origin)) addTo(sums, costPlace(data.stages[kernel[0]].graph, kernel[1]), time);
  }
  return { sums, note: "Times are those of the kernels in this compile's final graphs." };
}

function currentBars() {
  const { graph } = data.stages[state.stage];
  const filters = state.line === null ? tests : tests.slice(1); // The selected line must not empty the other bars.
  if (state.bars === "time") return timeBars(filters);
  const lacks = graph.lacks.includes("locations") ? "locations" : lacking(graph, filters);
  if (lacks) return unknownBars(`This stage has no ${lacks}.`);
  return state.bars === null ? nodeBars(graph, filters) : costBars(graph, filters);
}

function barNotes({ sums, note, whyUnknown }) {
  if (whyUnknown) return [whyUnknown];
  const rest = barText(sums.get(null));
  return [state.search.trim() && "The bars follow the search.", rest && `Without a line of yours: ${rest}.`, note];
}
