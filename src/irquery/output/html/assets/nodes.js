// The list of nodes. Only the rows in sight are elements, so its length does not matter.

const ROW_HEIGHTS = { short: 22, tall: 38 };
let rowHeight = ROW_HEIGHTS.short;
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
  if (state.moment !== null && state.stage === openCompile().memory.stage) {
    // As in the memory table, a result counts for one line and one layer.
    const isOwn = (row) => (state.line === null || costPlace(graph, row) === state.line) && layerPasses(cell(graph, "layer", row), tests);
    lists.alive = aliveRows().filter(([row]) => passes(row) && isOwn(row)).map(([row, { value }]) => ({ graph, row, held: value }));
  }
  return lists;
}

const isSelected = (item) => item.row === (item.kind === "removed" ? state.removed : state.node);

// The first cell of a row: the bytes that it holds, or its change and its time.
function signText({ row, kind, held }) {
  if (held) return sizeText(held);
  const time = kind !== "removed" && data.stages[state.stage].times?.get(row);
  return [SIGNS[kind], time && MEASURES.time.text(time)].filter(Boolean).join(" ");
}

const marksText = ({ graph, row, aspects }) => (state.list === "changes" && aspects.length ? aspects.join("; ") : cell(graph, "marks", row));

function nodeRow(item, index) {
  const { graph, row, kind, aspects } = item;
  const text = cell(graph, "text", row);
  const type = cell(graph, "type", row)[0];
  const above = items[index - 1];
  const opensGraph = above && cell(above.graph, "graph", above.row) !== cell(graph, "graph", row);
  const element = html(
    "div",
    { class: opensGraph ? "row first" : "row", id: `row-${index}`, role: "option", title: `${text} ${type} ${marksText(item)}`, "aria-selected": isSelected(item), "aria-posinset": index + 1, "aria-setsize": items.length, onclick: () => selectRow(row, kind === "removed") },
    span(`sign ${kind ?? ""}`, signText(item)),
    span("call", text),
    span("parts", placeSpans(placeText(graph, row), "place"), span("", " ")),
    span("type", type),
    span(state.list === "changes" && aspects.length ? "marks changed" : "marks mark", marksText(item)),
  );
  element.style.top = `${index * rowHeight}px`;
  return element;
}

// Gives each column the width of its longest text. If they do not fit side by side, each row gets two lines.
function fitColumns() {
  const [CHARACTER, LEAST_CALL, GAPS, LONGEST_TYPE, LONGEST_PLACE] = [7.3, 26, 46, 34, 30];
  const widths = { sign: 1, type: 0, place: 0, marks: 0 };
  const origins = new Set();
  for (const item of items) {
    const { graph, row } = item;
    widths.sign = Math.max(widths.sign, signText(item).length);
    widths.type = Math.max(widths.type, Math.min(LONGEST_TYPE, cell(graph, "type", row)[0].length));
    widths.marks = Math.max(widths.marks, marksText(item).length);
    if (origins.size < origins.add(column(graph, "origin")[row]).size) widths.place = Math.max(widths.place, Math.min(LONGEST_PLACE, placeText(graph, row).length + 1));
  }
  const needed = Object.values(widths).reduce((a, b) => a + b, LEAST_CALL) * CHARACTER + GAPS;
  const isTall = needed > byId("nodes-pane").clientWidth;
  rowHeight = isTall ? ROW_HEIGHTS.tall : ROW_HEIGHTS.short;
  const rows = byId("rows");
  rows.classList.toggle("tall", isTall);
  rows.style.height = `${items.length * rowHeight}px`;
  rows.style.setProperty("--row-height", `${rowHeight}px`);
  for (const name in widths) rows.style.setProperty(`--${name}-width`, `${widths[name] + 0.1}ch`);
}

function drawRows() {
  const pane = byId("nodes");
  const first = Math.max(0, Math.floor(pane.scrollTop / rowHeight) - 8);
  const shown = items.slice(first, first + Math.ceil(pane.clientHeight / rowHeight) + 16);
  const lacks = lacking(data.stages[state.stage].graph, tests);
  const why = lacks ? `This stage has no ${lacks}, so it cannot tell.` : `No ${state.list === "alive" ? "results" : state.list ?? "nodes"} ${tests.length ? "match" : "here"}.`;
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
    lists.alive && tab("alive", `${sizeText(lists.alive.reduce((sum, { held }) => sum + held, 0))} alive at kernel ${state.moment + 1}`),
    state.line !== null && button("line", { class: "tab filter", title: "Show all lines" }, () => select({ line: null }), span("parts", placeSpans(`at ${places[state.line].label} ×`, ""))),
  );
  fill(byId("stage-name"), stage.name).title = stage.file;
  fill(byId("stage-notes"), stage.graph.notes.map((note) => html("p", {}, note)), nameNote());
}

let listedFor = "";

function renderNodes(hasMoved) {
  const pane = byId("nodes");
  const key = JSON.stringify([state.stage, state.line, state.search, state.list, state.bars, state.moment]);
  if (key !== listedFor) {
    const lists = listItems();
    items = lists[state.list ?? "nodes"];
    renderTabs(lists);
    fill(byId("offers"), items.length ? [] : offersFor(lists));
    pane.classList.toggle("unfilled", !items.length);
    fitColumns();
    pane.scrollTop = 0;
  }
  const top = items.findIndex(isSelected) * rowHeight;
  const isHidden = top < pane.scrollTop || top + rowHeight > pane.scrollTop + pane.clientHeight;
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
  const name = searchTests(search).find((test) => test.isName);
  const named = name && column(data.stages[stage].graph, "line").map((_, row) => row).filter(passing(data.stages[stage].graph, [name]));
  const changes = name ? { line: null, list: null, file: null, removed: null, node: named.length === 1 ? named[0] : null } : {};
  select({ search, stage, ...changes }, searchRun(search));
}

// Typing on shares one entry of the history. Another search starts where text is first deleted or replaced.
let searchCount = 0;
let wasDeleting = false;

function searchRun(search) {
  const isLonger = search.startsWith(state.search) && search.length <= state.search.length + 1;
  const isDeleting = !isLonger && state.search.startsWith(search);
  if (!isLonger && !(isDeleting && wasDeleting)) searchCount++;
  wasDeleting = isDeleting;
  return `search ${searchCount}`;
}

function openFirstMatch() {
  searchFor(byId("search").value);
  (byId("offers").querySelector("button") ?? byId("nodes")).focus();
  if (items.length) selectRow(items[0].row, items[0].kind === "removed");
}

function wireNodes() {
  fill(byId("terms"), Object.entries(data.suggestions).map(([kind, words]) => words.map((value) => html("option", { value }, kind))));
  // The first key would otherwise wait for this.
  for (const field of Object.keys(SHOWN)) setTimeout(folded, 300, field);
  byId("search").oninput = (event) => searchFor(event.target.value);
  byId("nodes").onscroll = drawRows;
  byId("search").onblur = () => searchCount++;
  new ResizeObserver(drawRows).observe(byId("nodes"));
  addEventListener("resize", () => {
    fitColumns();
    drawRows();
  });
}
