// The selected node in full, and what went wrong in the run.

function frameRow(place, isMain, graph, prefix) {
  const { label, file } = places[place];
  const open = () => selectLine(place);
  return button(`frame-${place}`, { class: isMain ? "frame parts here" : "frame parts", title: data.files[file].path }, open, span("", prefix), placeSpans(label, "link"), span("shrinks sooner", " ", lineText(place, graph).trim()));
}

// Outermost first. Library frames are folded, unless there are no others.
function stackRows(number, graph) {
  const [frames, main] = data.stacks[number];
  const runs = [];
  for (const place of frames) {
    const isFolded = places[place].isLibrary && main !== null;
    if (runs.at(-1)?.isFolded !== isFolded) runs.push({ isFolded, rows: [] });
    runs.at(-1).rows.push(frameRow(place, place === main, graph));
  }
  return runs.map(({ isFolded, rows }) => (isFolded ? html("details", {}, html("summary", {}, plural(rows.length, "library frame")), rows) : rows));
}

// What the stacks do not tell: a near line, a doubt, and the members of a fused kernel.
function originRows(graph, row) {
  const [place, , , members, isNear, isUnsure] = cell(graph, "origin", row);
  const memberRow = ([op, place]) => (place === null ? html("div", { class: "frame" }, op) : frameRow(place, false, graph, `${op} `));
  return [
    isNear && [html("h3", {}, "Near"), frameRow(place, true, graph), html("div", { class: "faint" }, "This node has no line. This is the line of the node that it serves.")],
    isUnsure && html("p", { class: "warning" }, "The line may be wrong: MindSpore gives several calls one stack, and the earlier stages of this compile are missing or do not tell them apart."),
    members.length > 0 && [html("h3", {}, "Members"), members.map(memberRow)],
  ];
}

function inputRows(inputs) {
  if (!inputs.length) return null;
  return html("details", { id: "inputs" }, html("summary", {}, `${plural(inputs.length, "input")} in full`), html("ol", { start: 0 }, inputs.map((text) => html("li", {}, text))));
}

const facts = (pairs) => html("dl", {}, pairs.filter(([, value]) => value).map(([key, value]) => [html("dt", {}, key), html("dd", {}, value)]));

function renderDetails() {
  const node = selected();
  byId("details").scrollTop = 0;
  if (!node) return fill(byId("details"), empty("Click a line to list its nodes, and a node to see its attributes and call stack."));
  const { stage, row, isRemoved } = node;
  const of = (field) => cell(stage.graph, field, row);
  const change = data.stages[state.stage].changes?.find(([kind, each]) => each === row && (kind === "removed") === isRemoved);
  const stacks = of("origin")[1];
  const [flops, unknownFlops, bytes, unknownBytes] = of("cost");
  fill(
    byId("details"),
    html("p", { class: "call" }, of("text"), " ", span("mark", of("marks"))),
    inputRows(of("inputs")),
    change && html("div", { class: change[0] }, `${change[0]} by ${data.stages[state.stage].name}`, change[2].map((aspect) => html("div", {}, aspect))),
    facts([
      ["type", of("type")[0] && span("type", of("type")[0])],
      ["on device", of("devices")],
      [of("kernel") ? "full name" : "scope", fullName(stage.graph, row)],
      ["layer", of("layer")],
      ["time", stage.times?.has(row) && MEASURES.time.text(stage.times.get(row))],
      ["FLOPs", barText({ value: flops, unknown: unknownFlops }, "flops")],
      ["new memory", barText({ value: bytes, unknown: unknownBytes }, "bytes")],
      ["graph", of("graph")],
      ["in dump", `${stage.file.split(/[\\/]/).at(-1)}:${column(stage.graph, "line")[row]}`],
    ]),
    originRows(stage.graph, row),
    stacks.map(([title, stack]) => [html("h3", {}, title), stackRows(stack, stage.graph)]),
    of("attrs").length > 0 && [html("h3", {}, "Attributes"), facts(of("attrs"))],
  );
}

// A link to the source line that a text such as `net.py:25` names, if the page has that line.
function placeLink(text) {
  const [, path, line] = text.trim().match(/^(?:near )?(.+):(\d+)$/) ?? [];
  const place = places.findIndex((each) => each?.line === +line && endsWithPath(data.files[each.file].path, path));
  // The line may be of another rank's call, or of another failure.
  const others = [...failureSites.map(({ stage }) => stage), ...(data.collectives?.calls ?? []).map((call) => call.place?.[0])].filter(Number.isInteger);
  const open = () => {
    const stage = [state.stage, ...others].find((number) => hasRow(data.stages[number].graph, [lineTest(place)])) ?? state.stage;
    selectLine(place, stage === state.stage ? {} : { stage, node: null, removed: null });
  };
  return place >= 0 && button(`place-${place}`, { class: "link" }, open, text);
}

// The texts are those that `explain` and `check --collectives` print.
function showWhatWentWrong() {
  const piece = (each) => (typeof each === "string" ? each : (each[1] === "place" && placeLink(each[0])) || span(each[1], each[0]));
  const show = (id, lines = []) => fill(byId(id), lines.map((line) => html("div", {}, line.map(piece), " ")));
  show("failure", data.failure?.lines);
  show("faults", data.collectives?.lines);
  const hasFaults = data.collectives?.lines.length > 0;
  byId("failure-pane").hidden = !data.failure && !hasFaults;
  fill(byId("failure-title"), data.failure ? "The run failed" : "The ranks disagree");
  if (data.collectives) fill(byId("rank-notes"), data.collectives.notes.map(([kind, text], index) => noteRow([kind, index ? text : `Collectives: ${text}`])));
  byId("fold-failure").onclick = ({ target }) => {
    const isOpen = byId("failure-body").hidden;
    byId("failure-body").hidden = !isOpen;
    fill(target, isOpen ? "Hide" : "Show").setAttribute("aria-expanded", isOpen);
  };
}
