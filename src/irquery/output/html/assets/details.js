// The selected node in full.

function frameRow(place, isMain, graph, prefix, more) {
  const { label, file } = places[place];
  const open = () => selectLine(place, { search: "", ...more });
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
    isNear && [html("h3", {}, "Near"), frameRow(place, true, graph, "", { bars: state.bars ?? "bytes" }), html("div", { class: "faint" }, "This node has no line. This is the line of the node that it serves.")],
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
      ["layer", of("shares").map(([layer]) => layer ?? "(none)").join(", ") || of("layer")],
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
