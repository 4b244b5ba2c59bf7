// The list of nodes. Only the rows in sight are elements, so its length does not matter.

const ROW_HEIGHT = 22;
let items = [];

function listItems() {
  const { graph } = data.stages[state.stage];
  const passes = passing(graph, tests);
  const changes = selectedChanges(state.stage).map(([kind, row, aspects]) => ({ graph: data.stages[state.stage - (kind === "removed")].graph, row, kind, aspects }));
  const lists = { nodes: [], parameters: [], changes };
  const changeOf = new Map(changes.filter((item) => item.kind !== "removed").map((item) => [item.row, item]));
  for (let row = 0; row < rowCount(graph); row++) {
    if (passes(row)) lists[row < graph.nodeCount ? "nodes" : "parameters"].push(changeOf.get(row) ?? { graph, row });
  }
  return lists;
}

const isSelected = (item) => item.row === (item.kind === "removed" ? state.removed : state.node);

function nodeRow(item, index) {
  const { graph, row, kind, aspects } = item;
  const text = cell(graph, "text", row);
  const [, gradient, otherMarks] = cell(graph, "marks", row).match(/^(\[gradient\])?(.*)$/s);
  const where = [placeSpans(placeText(graph, row), "place"), span("", " "), span("mark", gradient), span("mark shrinks sooner", otherMarks)];
  const above = items[index - 1];
  const opensGraph = above && cell(above.graph, "graph", above.row) !== cell(graph, "graph", row);
  const element = html(
    "div",
    { class: opensGraph ? "row first" : "row", id: `row-${index}`, role: "option", title: text, "aria-selected": isSelected(item), "aria-posinset": index + 1, "aria-setsize": items.length, onclick: () => selectRow(row, kind === "removed") },
    span(kind, SIGNS[kind]),
    span("call", text),
    span("type", cell(graph, "type", row)[0]),
    state.list === "changes" && aspects.length ? span("changed", aspects.join("; ")) : span("parts", where),
  );
  element.style.top = `${index * ROW_HEIGHT}px`;
  return element;
}

function drawRows() {
  const pane = byId("nodes");
  const first = Math.max(0, Math.floor(pane.scrollTop / ROW_HEIGHT) - 8);
  const shown = items.slice(first, first + Math.ceil(pane.clientHeight / ROW_HEIGHT) + 16);
  const lacks = lacking(data.stages[state.stage].graph, tests);
  const why = lacks ? `This stage has no ${lacks}, so it cannot tell.` : `No ${state.list ?? "nodes"} ${tests.length ? "match" : "here"}.`;
  fill(byId("rows"), items.length ? shown.map((item, index) => nodeRow(item, first + index)) : empty(why));
  pane.setAttribute("aria-activedescendant", pane.querySelector('[aria-selected="true"]')?.id ?? "");
}

function renderTabs(lists) {
  const stage = data.stages[state.stage];
  const isUnknown = lacking(stage.graph, tests);
  const tab = (name, ...label) => button(`tab-${name}`, { class: "tab", id: `tab-${name}`, "aria-pressed": (state.list ?? "nodes") === name }, () => select({ list: name === "nodes" ? null : name }), label);
  const counts = changeCounts(state.stage);
  fill(
    byId("tabs"),
    tab("nodes", isUnknown ? "? nodes" : plural(lists.nodes.length, "node")),
    stage.changes && tab("changes", counts.length ? ["this stage:", counts] : isUnknown ? "? changes" : "no changes"),
    tab("parameters", plural(lists.parameters.length, "parameter")),
    state.line !== null && button("line", { class: "tab filter", title: "Show all lines" }, () => select({ line: null }), span("parts", placeSpans(`at ${places[state.line].label} ×`, ""))),
  );
  fill(byId("stage-name"), stage.name).title = stage.file;
  fill(byId("stage-notes"), stage.graph.notes.map((note) => html("p", {}, note)), nameNote());
}

let listedFor = "";

function renderNodes(hasMoved) {
  const pane = byId("nodes");
  const key = JSON.stringify([state.stage, state.line, state.search, state.list]);
  if (key !== listedFor) {
    const lists = listItems();
    items = lists[state.list ?? "nodes"];
    renderTabs(lists);
    fill(byId("offers"), items.length ? [] : offersFor(lists));
    pane.classList.toggle("unfilled", !items.length);
    byId("rows").style.height = `${items.length * ROW_HEIGHT}px`;
    pane.scrollTop = 0;
  }
  const top = items.findIndex(isSelected) * ROW_HEIGHT;
  const isHidden = top < pane.scrollTop || top + ROW_HEIGHT > pane.scrollTop + pane.clientHeight;
  if (top >= 0 && isHidden && (hasMoved || key !== listedFor)) pane.scrollTop = top - pane.clientHeight / 2;
  listedFor = key;
  if (byId("search").value !== state.search) byId("search").value = state.search;
  drawRows();
}

function stepNode(step) {
  const item = items[Math.max(0, Math.min(items.length - 1, items.findIndex(isSelected) + step))];
  if (item) selectRow(item.row, item.kind === "removed", "step");
}

// A name means the node that `locate` finds, whichever stage, line and tab are open.
function searchFor(search) {
  const stage = stageOfSearch(search, state.stage);
  const isName = searchTests(search).some((test) => test.isName);
  select({ search, stage, ...(isName && { line: null, list: null }), ...(stage !== state.stage && { node: null, removed: null }) }, "search");
}

function openFirstMatch() {
  searchFor(byId("search").value);
  (byId("offers").querySelector("button") ?? byId("nodes")).focus();
  if (items.length) selectRow(items[0].row, items[0].kind === "removed");
}

function wireNodes() {
  const suggested = terms.filter((term) => term.kind !== "name").slice(0, 2000);
  fill(byId("terms"), suggested.map((term) => html("option", { value: term.name }, term.kind)));
  byId("search").oninput = (event) => searchFor(event.target.value);
  byId("nodes").onscroll = drawRows;
  new ResizeObserver(drawRows).observe(byId("nodes"));
}
