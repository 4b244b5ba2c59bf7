// The selection, read from the fragment that history.js keeps.

const state = {};
let tests = [];
let countsByColumns = new Map();
let summaries = new Map();

function readState() {
  const number = (name, limit) => (/^\d+$/.test(fragment.get(name) ?? "") && +fragment.get(name) < limit ? +fragment.get(name) : null);
  const selection = () => `${state.line} ${state.search} ${state.bars === null}`;
  const before = selection();
  const isNewPage = [...fragment.keys()].every((name) => name === "file");
  const isOverview = data.overview && (isNewPage ? data.overview.isFirst : fragment.get("page") === "overview");
  state.page = isOverview ? "overview" : null;
  const opening = isOverview ? data.compiles[data.overview.first].opening : data.opening;
  state.stage = number("stage", data.stages.length) ?? stageOfSearch(fragment.get("search") ?? "", failureSites[0]?.stage ?? opening);
  const stage = data.stages[state.stage];
  state.node = ["stage", "node", "search", "line"].every((name) => !fragment.has(name)) ? stage.failure?.row ?? null : number("node", rowCount(stage.graph));
  state.removed = stage.changes ? number("removed", rowCount(data.stages[state.stage - 1].graph)) : null;
  state.line = number("line", places.length);
  state.file = number("file", data.files.length);
  state.search = fragment.get("search") ?? "";
  state.view = ["ranking", "memory"].find((name) => name === fragment.get("view")) ?? null;
  state.moment = stage.compile.memory.columns ? number("moment", memoryColumn("kernels").length) : null;
  const hasAlive = state.moment !== null && state.stage === stage.compile.memory.stage;
  state.list = ["changes", "parameters", hasAlive && "alive"].find((name) => name === fragment.get("list")) ?? null;
  state.bars = ["flops", "bytes", data.times && "time"].find((name) => name === fragment.get("bars")) ?? (state.view === "ranking" ? "flops" : null);
  state.layers = number("layers", 4) || null;
  state.toggled = fragment.get("toggled") ?? "";
  state.frames = fragment.get("frames") === "all" ? "all" : null;
  state.depth = number("depth", 9) || 2;
  if (before !== selection()) {
    // Bars of cost count a line's near nodes, so its list then has them too.
    tests = [...(state.line === null ? [] : [lineTest(state.line, state.bars !== null)]), ...searchTests(state.search)];
    countsByColumns = new Map();
    summaries = new Map();
  }
}

const openCompile = () => data.stages[state.stage].compile;
const memoryColumn = (name) => data.columns[openCompile().memory.columns[name]];

// A selection leaves the overview, unless `changes` names that page.
function select(changes, run = null) {
  // A file and a moment belong to one compile.
  if (changes.stage !== undefined && data.stages[changes.stage].compile !== openCompile()) changes = { file: null, moment: null, ...changes };
  const entries = Object.entries({ ...state, page: null, ...changes }).filter(([name, value]) => value !== null && value !== "" && !(name === "depth" && value === 2));
  goTo(new URLSearchParams(entries), run);
}

// The selected node. One that this stage removed is shown as it was in the stage before.
function selected() {
  if (state.removed !== null) return { stage: data.stages[state.stage - 1], row: state.removed, isRemoved: true };
  return state.node === null ? null : { stage: data.stages[state.stage], row: state.node, isRemoved: false };
}

// The failure whose line is marked: that of the selected node, or the first one while nothing is selected.
function shownFailure() {
  const own = data.stages[state.stage].failure;
  if (own && own.row === state.node && state.removed === null && (own.row !== null || state.line === null)) return own;
  const isIdle = !selected() && state.line === null && openCompile() === data.stages[data.opening].compile;
  return isIdle && failureSites[0]?.stage === null ? failureSites[0] : null;
}

const selectLine = (place, more) => select({ line: place, file: places[place].file, list: null, view: null, ...more });

// A link opens what it stands for, so it drops the selection that could hide that.
const NO_SELECTION = { node: null, removed: null, line: null, search: "", list: null, file: null, view: null };
const openNode = (stage, row) => select({ ...NO_SELECTION, stage, node: row });

// The first of the stages that has nodes of a line, or near it. Only bars of cost make the list show near nodes.
function openLine(place, stages, more = {}) {
  const has = (stage, withNear) => hasRow(data.stages[stage].graph, [lineTest(place, withNear)]);
  const stage = stages.find((each) => has(each, true)) ?? stages[0];
  const isOnlyNear = has(stage, true) && !has(stage, false);
  select({ ...NO_SELECTION, stage, line: place, file: places[place].file, ...(isOnlyNear && { bars: "bytes" }), ...more });
}

const selectRow = (row, isRemoved, run) => select({ node: isRemoved ? null : row, removed: isRemoved ? row : null, file: null }, run);

function selectStage(number) {
  const stage = data.stages[number];
  select({ stage: number, node: stage.failure?.row ?? null, removed: null, list: firstList(number) });
}

// The changes of a stage that the selection holds. What was removed is judged as it was in the stage before.
function selectedChanges(number) {
  const { graph, changes } = data.stages[number];
  if (!changes?.length || !tests.length) return changes ?? [];
  const [passes, passedBefore] = [graph, data.stages[number - 1].graph].map((each) => passing(each, tests));
  return changes.filter(([kind, row]) => (kind === "removed" ? passedBefore : passes)(row));
}

// How many of a stage's nodes the selection holds; null if the stage lacks the data.
function countIn(graph) {
  if (lacking(graph, tests)) return null;
  const key = columnsKey(graph, tests);
  if (!countsByColumns.has(key)) {
    const passes = passing(graph, tests);
    let count = 0;
    for (let row = 0; row < graph.nodeCount; row++) count += passes(row);
    countsByColumns.set(key, count);
  }
  return countsByColumns.get(key);
}
