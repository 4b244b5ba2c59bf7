// Buttons that lead to where a search has its answer.

const MOST_OFFERS = 4;

function offer(key, label, changes) {
  return button(`offer-${key}`, { class: "tab offer", title: label }, () => select({ node: null, removed: null, list: null, ...changes }), label);
}

// A stage's name, with its compile and its lane where those tell it from another stage.
function stageLabel(number) {
  const { name, compile, lane } = data.stages[number];
  const hasTwin = stagesOf(compile).some((other) => other !== number && data.stages[other].name === name);
  return [name, hasTwin && lane.name, compile !== data.stages[state.stage].compile && compile.title].filter(Boolean).join(", ");
}

// Full names are renumbered between stages, so a kernel's name means something only in a final graph.
function nameNote() {
  const name = tests.find((test) => test.isName);
  if (!name) return null;
  const stages = stagesOfName(name);
  const others = stages.filter((number) => number !== state.stage);
  const links = others.slice(0, MOST_OFFERS).map((stage) => offer(`name-${stage}`, `Show it in ${stageLabel(stage)}`, { stage, line: null }));
  if (data.finals.includes(state.stage)) {
    const earlier = data.defaults.find((number) => number !== state.stage && data.stages[number].compile === openCompile() && hasRow(data.stages[number].graph, [name]));
    const stage = earlier !== undefined && data.stages[earlier].name;
    return [
      stage && html("p", {}, `This is the name as errors and profiles use it. Names are renumbered, so in ${stage} it may be another node. `, offer("earlier", `Show it in ${stage}`, { stage: earlier })),
      others.length > 0 && html("p", {}, `This name is also in ${plural(others.length, "other graph")}. `, links),
    ];
  }
  if (stages.some((number) => data.finals.includes(number))) return html("p", {}, "Kernel errors and profiles use the back end's names, which this stage numbers differently. ", links);
  return html("p", {}, "No final graph of the back end has this name. Names are renumbered later, so the kernel may be another node. ", links);
}

// The first few other stages that have a match: those that commands read first, then the nearest.
function stageOffers(wanted, changes) {
  const nearest = [...data.stages.keys()].sort((a, b) => Math.abs(a - state.stage) - Math.abs(b - state.stage));
  const offers = [];
  const seen = new Set();
  for (const stage of [...data.defaults, ...data.finals, ...nearest]) {
    const { graph, flaw } = data.stages[stage];
    const key = columnsKey(graph, wanted);
    if (stage === state.stage || flaw || seen.has(key) || offers.length === MOST_OFFERS) continue;
    seen.add(key);
    const match = matchIn(graph, wanted);
    if (match) offers.push(offer(`stage-${stage}`, `${match.label} in ${stageLabel(stage)}`, { ...changes, stage, list: match.list }));
  }
  return offers;
}

// The list of a stage that has matches, and how many.
function matchIn(graph, wanted) {
  if (lacking(graph, wanted)) return null;
  const passes = passing(graph, wanted);
  let [nodes, parameters] = [0, 0];
  for (let row = 0; row < rowCount(graph); row++) {
    if (row < graph.nodeCount) nodes += passes(row);
    else parameters += passes(row);
  }
  if (nodes) return { list: null, label: plural(nodes, "node") };
  return parameters ? { list: "parameters", label: plural(parameters, "parameter") } : null;
}

// For an empty list: the other tabs, lines and stages that have matches.
function offersFor(lists) {
  const tabs = Object.entries(lists).filter(([name, list]) => list.length && name !== "alive");
  const offers = tabs.map(([name, list]) => offer(name, `${plural(list.length, name.slice(0, -1))} at this stage`, { list: name === "nodes" ? null : name }));
  if (!tests.length) return offers;
  const onAnyLine = state.line !== null && state.search.trim() ? searchTests(state.search) : null;
  const match = onAnyLine && !tabs.length && matchIn(data.stages[state.stage].graph, onAnyLine);
  if (match) offers.push(offer("lines", `${match.label} on other lines`, { line: null, list: match.list }));
  if (!lists.nodes.length) offers.push(...stageOffers(tests, {}));
  return offers.length || !onAnyLine ? offers : stageOffers(onAnyLine, { line: null });
}
