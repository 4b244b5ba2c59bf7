// The stages of each lane, with a chart of the selection's count.

const SIGNS = { added: "+", removed: "−", changed: "~" };
const unfolded = new Set();
let shownStages = [];

function changeCounts(changes) {
  const counts = Object.keys(SIGNS).map((kind) => [kind, changes.filter((change) => change[0] === kind).length]);
  return counts.filter(([, count]) => count).map(([kind, count]) => span(kind, ` ${SIGNS[kind]}${count}`));
}

function chart(lane, counts) {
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

function stageRow(number, count) {
  const stage = data.stages[number];
  if (!summaries.has(number)) summaries.set(number, html("small", {}, count === null ? [] : changeCounts(selectedChanges(number))));
  shownStages.push(number);
  return button(
    `stage-${number}`,
    { class: "stage", title: stage.file, "aria-current": number === state.stage },
    () => selectStage(number),
    span(stage.failure ? "name error" : "name", stage.name),
    summaries.get(number),
    span("count", count ?? "?"),
  );
}

function laneRows(lane, counts) {
  const isQuiet = (number, index) => number !== state.stage && number !== data.opening && !unfolded.has(number) && data.stages[number].changes?.length === 0 && counts[index] === counts[index - 1];
  const rows = [];
  for (let index = 0; index < counts.length; ) {
    let end = index;
    while (end < counts.length && isQuiet(lane.stages[end], end)) end++;
    const run = lane.stages.slice(index, end);
    if (run.length) {
      const unfold = () => (run.forEach((number) => unfolded.add(number)), render());
      const title = run.map((number) => data.stages[number].name).join(", ");
      rows.push(button(`stage-${run[0]}`, { class: "stage fold", title }, unfold, `▸ ${run.length} unchanged`));
    } else rows.push(stageRow(lane.stages[index], counts[index]));
    index += run.length || 1;
  }
  return rows;
}

function renderPasses(hasMoved) {
  shownStages = [];
  const parts = data.lanes.map((lane, index) => {
    const counts = lane.stages.map((number) => countIn(data.stages[number].graph));
    const isOpen = lane.isMain || lane.stages.length === 1 || lane.stages.includes(state.stage);
    const title = isOpen ? lane.name : `▸ ${lane.name}`;
    return [
      lane.compile !== data.lanes[index - 1]?.compile && html("h3", { title: lane.compile }, lane.compile),
      (lane.isMain || counts.length > 1) && button(`lane-${index}`, { class: isOpen ? "lane-title" : "lane-title closed", title: lane.name }, () => selectStage(lane.stages[0]), title),
      isOpen && [counts.length > 1 && chart(lane, counts), laneRows(lane, counts)],
    ];
  });
  fill(byId("counting"), tests.length ? `counting ${tests.map((test) => test.label).join(", ")}` : "counting all nodes");
  fill(byId("passes"), parts);
  if (hasMoved) reveal(byId("passes"), byId("passes").querySelector('[aria-current="true"]'));
}

function stepStage(step) {
  const number = shownStages[shownStages.indexOf(state.stage) + step];
  if (number !== undefined) selectStage(number);
}
