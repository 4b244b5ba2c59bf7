// The compiles, and the stages of the open one, with a chart of the selection's count.

const SIGNS = { added: "+", removed: "−", changed: "~" };
const MOST_FAULTS = 3;
const pinned = new Set(data.pinned);
// The lanes and folds that the user opened (true) or closed (false), by key.
const opened = new Map();
let shownStages = [];

// The selection's count at a stage; null if the stage lacks the data, or if its file is not whole.
const countAt = (number) => (data.stages[number].flaw ? null : countIn(data.stages[number].graph));

// What a stage did to the selection. Parameters are not nodes, so they are counted apart.
// `moved` is the rest of the change in the count: nodes that stay in the graph, but start or stop matching.
function summaryOf(number) {
  if (!summaries.has(number)) {
    const summary = { added: 0, removed: 0, changed: 0, parameters: 0, moved: 0 };
    if (data.stages[number].changes && countAt(number) !== null) {
      for (const [kind, row] of selectedChanges(number)) {
        const { graph } = data.stages[kind === "removed" ? number - 1 : number];
        summary[row < graph.nodeCount ? kind : "parameters"]++;
      }
      if (countAt(number - 1) !== null) summary.moved = countAt(number) - countAt(number - 1) - summary.added + summary.removed;
    }
    summaries.set(number, summary);
  }
  return summaries.get(number);
}

function changeCounts(number) {
  const { moved, parameters, ...counts } = summaryOf(number);
  return [
    ...Object.keys(SIGNS).map((kind) => counts[kind] && span(kind, ` ${SIGNS[kind]}${counts[kind]}`)),
    moved && span("moved", ` (${moved > 0 ? SIGNS.added : SIGNS.removed}${Math.abs(moved)})`),
    parameters && span("parameters", ` ${parameters}p`),
  ].filter(Boolean);
}

// The list that a stage opens on. With a line or a search, it is the nodes that the stage's row counts, if there are any.
function firstList(number) {
  const count = countAt(number);
  if (count === null || (tests.length && count > 0)) return null;
  return selectedChanges(number).length ? "changes" : null;
}

function chart(lane) {
  const counts = lane.stages.map(countAt);
  const most = counts.reduce((a, b) => Math.max(a, b), 1);
  const bar = (count, index) => (count ? `M${index} 32h1v${-Math.max(1, (count * 32) / most)}h-1z` : "");
  const now = lane.stages.indexOf(state.stage);
  const onclick = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    selectStage(lane.stages.at(Math.min(counts.length - 1, Math.floor(((event.clientX - box.left) / box.width) * counts.length))));
  };
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${counts.length} 32`, preserveAspectRatio: "none", role: "img", "aria-label": `Nodes at each stage, ${most} at most`, onclick },
    svg("path", { d: counts.map(bar).join("") }),
    now >= 0 && svg("path", { class: "now", d: bar(counts[now] || most / 32, now) }),
  );
}

function stageRow(number) {
  const stage = data.stages[number];
  shownStages.push(number);
  return button(
    `stage-${number}`,
    { class: "stage", title: stage.file, "aria-current": number === state.stage },
    () => selectStage(number),
    span(stage.failure ? "name error" : "name", stage.name),
    html("small", {}, stage.flaw ? span("flaw error", stage.flaw) : changeCounts(number), stage.followsFlaw && span("flaw warning", "not compared")),
    span("count", countAt(number) ?? "?"),
  );
}

// A row that opens and closes some stages. The selected stage and the pinned ones are shown even when it is closed.
function foldable(key, attributes, isOpenAtFirst, label, stages, openRows) {
  const isOpen = opened.get(key) ?? isOpenAtFirst;
  const toggle = () => {
    opened.set(key, !isOpen);
    render();
  };
  return [
    button(key, { ...attributes, "aria-expanded": isOpen }, toggle, isOpen ? "▾ " : "▸ ", label),
    isOpen ? openRows() : stages.filter((number) => number === state.stage || pinned.has(number)).map(stageRow),
  ];
}

// Whether a stage did nothing to the selection, or lacks the same data as the stage before it.
function isQuiet(number) {
  if (pinned.has(number) || !data.stages[number].changes) return false;
  return countAt(number) === countAt(number - 1) && !Object.values(summaryOf(number)).some(Boolean);
}

function stageRows(lane) {
  const runs = [];
  for (const number of lane.stages) {
    if (isQuiet(number) && runs.length && isQuiet(runs.at(-1)[0])) runs.at(-1).push(number);
    else runs.push([number]);
  }
  return runs.map((run) => {
    if (run.length === 1) return stageRow(run[0]);
    const label = `${run.length} ${countAt(run[0]) === null ? "more that lack the data" : "unchanged"}`;
    const title = run.map((number) => data.stages[number].name).join(", ");
    return foldable(`fold-${run[0]}`, { class: "stage fold", title }, false, label, run, () => run.map(stageRow));
  });
}

function laneRows(lane) {
  if (lane.stages.length === 1) return [html("div", { class: "lane-title", title: lane.name }, lane.name), stageRow(lane.stages[0])];
  const isOpenAtFirst = lane.isMain || lane.stages.includes(state.stage);
  return foldable(`lane-${lane.stages[0]}`, { class: "lane-title", title: lane.name }, isOpenAtFirst, lane.name, lane.stages, () => [chart(lane), stageRows(lane)]);
}

// The stage of a compile that corresponds to the open one, so that ranks and compiles can be compared.
function stageLike(compile) {
  const { name, lane, compile: open, failure } = data.stages[state.stage];
  if (compile === open) return state.stage;
  if (compile.failure && (failure || state.stage === open.opening)) return compile.failure.stage;
  const named = stagesOf(compile).filter((number) => data.stages[number].name === name);
  return named.find((number) => data.stages[number].lane.name === lane.name) ?? named[0] ?? compile.opening;
}

// The part of this rank in each fault of `check --collectives`.
function faultRows(compile) {
  const calls = (data.collectives?.calls ?? []).filter((call) => call.rank === compile.rank && call.compile === compile.number);
  const rows = calls.slice(0, MOST_FAULTS).map(({ kind, text, place }) => {
    const label = [span("error", `${kind}: `), text];
    if (!place) return html("div", { class: "fault" }, label);
    const [stage, row] = place;
    return button(`fault-${stage}-${row}`, { class: "fault" }, () => openNode(stage, row), label, " ", span("link", placeText(data.stages[stage].graph, row)));
  });
  return [rows, calls.length > MOST_FAULTS && html("div", { class: "fault faint" }, `and ${calls.length - MOST_FAULTS} more`)];
}

function compileRow(compile, index) {
  const number = stageLike(compile);
  const stage = data.stages[number];
  const open = () => select({ stage: number, node: stage.failure?.row ?? null, removed: null, file: null, list: state.list === "parameters" ? state.list : null });
  const hasFlaw = stagesOf(compile).some((each) => data.stages[each].flaw);
  const row = button(
    `compile-${index}`,
    { class: "compile", title: `${compile.title}: ${compile.call}`, "aria-current": compile === openCompile() },
    open,
    span("strong", compile.title, compile.failure && span("error", " failed"), hasFlaw && span("warning", " incomplete")),
    html("span", { class: "total", title: `Nodes at ${stage.name}` }, stage.name !== data.stages[state.stage].name && html("small", { class: "faint" }, `${stage.name} `), countAt(number) ?? "?"),
    span("signature", compile.call),
    compile.differences.length > 0 && span("differences", compile.differences.map((text) => span("", text))),
  );
  return [row, faultRows(compile)];
}

function renderPasses(hasMoved) {
  const { compile, lane } = data.stages[state.stage];
  shownStages = [];
  fill(byId("counting"), tests.length ? `counting ${tests.map((test) => test.label).join(", ")}` : "counting all nodes");
  fill(byId("compiles"), data.compiles.map(compileRow));
  fill(byId("passes"), compile.lanes.map(laneRows));
  fill(byId("compile-name"), span("strong", compile.title), ` · ${lane.name} · ${compile.call}`).title = plain(`${compile.title}: ${compile.call}`);
  if (!hasMoved) return;
  for (const pane of [byId("compiles"), byId("passes")]) reveal(pane, pane.querySelector('[aria-current="true"]'));
}

// After the last stage of a compile comes the first stage of the next one.
function stepStage(step) {
  const neighbour = data.compiles[data.compiles.indexOf(data.stages[state.stage].compile) + step];
  const number = shownStages[shownStages.indexOf(state.stage) + step] ?? (neighbour && stagesOf(neighbour).at(step > 0 ? 0 : -1));
  if (number !== undefined) selectStage(number);
}

// The stage in which to show a line: this one, unless the line has nodes only in other compiles. This rank is tried first.
function stageForLine(place) {
  if (state.bars === "time") return stageOfTime(place);
  const test = lineTest(place, state.bars !== null);
  const hasLine = (number) => hasRow(data.stages[number].graph, [test]);
  const here = data.stages[state.stage].compile;
  const ofThisStage = [state.stage, ...data.stages[state.stage].graphs].find(hasLine);
  if (ofThisStage !== undefined) return ofThisStage;
  if (stagesOf(here).some(hasLine)) return state.stage;
  const sameRank = data.compiles.filter((compile) => compile.run === here.run && compile.rank === here.rank);
  const others = [...new Set([...sameRank, ...data.compiles])];
  return others.flatMap((compile) => [compile.opening, ...stagesOf(compile)]).find(hasLine) ?? state.stage;
}
