// The neighbourhood of the selected node: a row of boxes for each step up or down. Never the whole model.

const BOX = { width: 148, height: 34, across: 158, down: 76 };
const MORE_SHOWN = 20;
let widened = new Map();
let hasWidened = false;

function layOut(graph, root) {
  const levels = new Map([[0, { rows: [root], hidden: 0 }]]);
  const seen = new Set([root]);
  for (const [direction, next] of [[-1, producersOf], [1, usersOf]]) {
    for (let level = direction; Math.abs(level) <= state.depth; level += direction) {
      const found = [...new Set(levels.get(level - direction).rows.flatMap((row) => next(graph, row)))].filter((row) => !seen.has(row));
      if (!found.length) break;
      const room = widened.get(level) ?? Math.max(3, Math.floor(byId("graph").clientWidth / BOX.across));
      const rows = found.length > room ? found.slice(0, room - 1) : found;
      rows.forEach((row) => seen.add(row));
      levels.set(level, { rows, hidden: found.length - rows.length });
    }
  }
  return levels;
}

function box(key, style, { x, y }, title, lines, activate) {
  const onkeydown = (event) => {
    if (isShortcut(event) || !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    activate();
  };
  return svg(
    "g",
    { class: `box ${style}`, transform: `translate(${x} ${y})`, tabindex: 0, role: "button", "data-key": key, onclick: activate, onkeydown },
    svg("title", {}, title),
    svg("rect", { x: -BOX.width / 2, width: BOX.width, height: BOX.height, rx: style.includes("parameter") ? 17 : 5 }),
    svg("text", { y: lines[1] ? 14 : 21 }, cut(lines[0], 19)),
    lines[1] && svg("text", { class: "faint", y: 28 }, lines[1]),
  );
}

function nodeBox(node, row, at) {
  const { graph } = node.stage;
  const text = cell(graph, "text", row);
  const isParameter = row >= graph.nodeCount;
  const id = text.startsWith("%") ? text.split(" ", 1)[0] : "";
  const lines = [cell(graph, "title", row), isParameter ? "" : `${id} ${cutPlace(placeText(graph, row), 21 - id.length)}`.trim()];
  const style = `${row === node.row ? "chosen" : ""} ${isParameter ? "parameter" : ""}`;
  return box(`box-${row}`, style, at, `${text} ${cell(graph, "type", row)[0]}`, lines, () => selectRow(row, node.isRemoved));
}

function edge(from, to) {
  const [start, end] = [from.y + BOX.height, to.y - 5];
  // An edge that skips rows bows out, around the boxes between.
  const bow = to.y - from.y === BOX.down ? 0 : (to.x < from.x ? -1 : 1) * BOX.width * 1.3;
  const x = to.x + Math.max(-50, Math.min(50, (from.x - to.x) / 6));
  return [
    svg("path", { class: bow ? "edge long" : "edge", d: `M${from.x} ${start}C${from.x + bow} ${start + 30} ${x + bow} ${end - 20} ${x} ${end}` }),
    svg("path", { class: "tip", d: `M${x - 3.5} ${end}h7l-3.5 5z` }),
  ];
}

function renderGraph(hasMoved) {
  const pane = byId("graph");
  const node = selected();
  byId("depth").value = state.depth;
  if (hasMoved) widened = new Map();
  if (!node) return fill(pane, empty("Select a node to see its producers and users."));
  const { graph } = node.stage;
  const levels = layOut(graph, node.row);
  const top = Math.min(...levels.keys());
  const slots = ({ rows, hidden }) => rows.length + (hidden > 0);
  const width = Math.max(...[...levels.values()].map(slots), 3) * BOX.across;
  const positions = new Map();
  const boxes = [];
  for (const [level, each] of [...levels].sort(([a], [b]) => a - b)) {
    const at = (index) => ({ x: width / 2 + (index - (slots(each) - 1) / 2) * BOX.across, y: 10 + (level - top) * BOX.down });
    each.rows.forEach((row, index) => {
      positions.set(row, at(index));
      boxes.push(nodeBox(node, row, at(index)));
    });
    const widen = () => {
      widened.set(level, each.rows.length + 1 + MORE_SHOWN);
      hasWidened = true;
      render();
    };
    if (each.hidden) boxes.push(box(`more-${level}`, "more", at(each.rows.length), "Show more", [`${each.hidden} more`], widen));
  }
  const links = [...positions.keys()].flatMap((user) => producersOf(graph, user).filter((row) => positions.get(row)?.y < positions.get(user).y).map((row) => [row, user]));
  const shapes = [...new Set(links.map(([row]) => row))].map((row) => {
    const { x, y } = positions.get(row);
    return svg("text", { class: "shape", x, y: y + BOX.height + 15 }, cut(cell(graph, "type", row)[2], 24));
  });
  const edges = links.map(([row, user]) => edge(positions.get(row), positions.get(user)));
  fill(pane, svg("svg", { width, height: levels.size * BOX.down - 18, role: "group" }, edges, shapes, boxes));
  if (hasMoved || hasWidened) pane.scrollTo((width - pane.clientWidth) / 2, positions.get(node.row).y + BOX.height / 2 - pane.clientHeight / 2);
  hasWidened = false;
}

function stepAlong(next) {
  const node = selected();
  const row = node ? next(node.stage.graph, node.row)[0] : undefined;
  if (row !== undefined) selectRow(row, node.isRemoved);
}
