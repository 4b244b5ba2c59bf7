// The memory over one step, as `cost --peak` works it out, and what is alive while one kernel runs.

const CHART_COLUMNS = 500;
const LONGEST_NAME = 60;
const sizeText = (value) => barText({ value }, "bytes") || "0 B";
const aliveAt = (moment) => memoryColumn("lifetimes").filter(([first, last]) => first <= moment && moment <= last);

// The bytes that each node's results hold at the chosen moment.
function aliveRows() {
  const sums = new Map();
  for (const [, , size, , row] of aliveAt(state.moment)) if (row !== null) addTo(sums, row, size);
  return largestFirst(sums);
}

function selectMoment(moment, more = {}, run = null) {
  select({ moment, stage: openCompile().memory.stage, node: null, removed: null, line: null, search: "", list: "alive", view: "memory", ...more }, run);
}

function memoryChart(moment) {
  const timeline = memoryColumn("timeline");
  const { peak } = openCompile().memory;
  const step = Math.ceil(timeline.length / CHART_COLUMNS);
  let path = "M0 100";
  for (let start = 0; start < timeline.length; start += step) {
    path += `V${100 - (100 * Math.max(...timeline.slice(start, start + step))) / timeline[peak]}H${Math.min(start + step, timeline.length)}`;
  }
  const onclick = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const kernelAt = (x) => Math.max(0, Math.min(timeline.length - 1, Math.floor(((x - box.left) / box.width) * timeline.length)));
    // Many kernels can share one pixel, so a click beside the peak means the peak.
    const isAtPeak = kernelAt(event.clientX - 2) <= peak && peak <= kernelAt(event.clientX + 2);
    selectMoment(isAtPeak ? peak : kernelAt(event.clientX));
  };
  const mark = (style, kernel) => svg("line", { class: style, x1: kernel + 0.5, x2: kernel + 0.5, y1: 0, y2: 100 });
  const attributes = { id: "memory-chart", class: "chart", viewBox: `0 0 ${timeline.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": "Memory at each kernel", onclick };
  return svg("svg", attributes, svg("path", { d: `${path}V100z` }), moment !== peak && mark("now", moment), mark("peak", peak));
}

function momentRows(moment, mostLines) {
  const { graph } = data.stages[openCompile().memory.stage];
  const total = memoryColumn("timeline")[moment];
  const kinds = new Map(data.memory.kinds.map((kind) => [kind, { value: 0 }]));
  const lines = newSums();
  for (const [, , size, kind, row] of aliveAt(moment)) {
    kinds.get(kind).value += size;
    if (row !== null) addCost(lines, graph, row, size);
  }
  const ofLine = (place, doubt) => ({ label: lineLabel(place, doubt), open: () => selectMoment(moment, { line: place === state.line && !state.page ? null : place, bars: "bytes" }), isPressed: place === state.line && !state.page });
  return [
    shareRows("kinds", new Map([...kinds].filter(([, sum]) => sum.value)), total, "bytes", (kind) => ({ label: kind })),
    lines.total > 0 && [html("h3", {}, "The forward and backward results that are alive then"), shareRows("alive", lines.sums, total, "bytes", ofLine, mostLines)],
  ];
}

// The row of the kernel that failed in the launch order, or -1.
function failedMoment() {
  const { failure, memory } = openCompile();
  return failure?.stage === memory.stage ? memoryColumn("kernels").indexOf(failure.row) : -1;
}

function momentLine(moment) {
  const { stage, peak, bytes, text } = openCompile().memory;
  const { graph } = data.stages[stage];
  const timeline = memoryColumn("timeline");
  const kernel = memoryColumn("kernels")[moment];
  const name = fullName(graph, kernel) || cell(graph, "op", kernel);
  return html(
    "p",
    { id: "memory-now" },
    button("peak", { id: "peak", class: "tab error", title: `${exactText(bytes)} bytes` }, () => selectMoment(peak), `peak ${text}`),
    moment !== peak && span("strong", ` ${sizeText(timeline[moment])}`),
    ` at kernel ${moment + 1} of ${timeline.length}: `,
    button("kernel", { class: "link", title: name }, () => selectMoment(moment, { node: kernel }), name.length > LONGEST_NAME ? `…${name.slice(-LONGEST_NAME)}` : name, " ", placeText(graph, kernel)),
    moment === failedMoment() && span("error", " The run failed here."),
  );
}

function memoryNotes() {
  const { assumes } = openCompile().memory;
  return [assumes?.length > 0 && html("p", { class: "faint" }, `Assumes: ${assumes.join("; ")}.`), noteRows(data.memory.notes)];
}

function higherPeakRow() {
  const highest = data.compiles.reduce((a, b) => (b.memory.columns && b.memory.bytes > a.memory.bytes ? b : a), openCompile());
  if (highest.memory.text === openCompile().memory.text) return null;
  const open = () => select({ stage: highest.memory.stage, node: null, removed: null });
  return html("p", { id: "higher-peak", class: "warning" }, `This is ${openCompile().title}. The highest peak is ${highest.memory.text}, in `, button("highest", { class: "link" }, open, highest.title));
}

function renderMemory() {
  const { columns, reason, peak } = openCompile().memory;
  const notes = memoryNotes();
  fill(byId("source-note"));
  if (!columns) return fill(byId("memory"), reason ? empty(`The memory of this compile is unknown: ${reason}.`) : notes);
  const moment = state.moment ?? (failedMoment() < 0 ? peak : failedMoment());
  const onchange = (event) => selectMoment(+event.target.value, {}, "moment");
  fill(
    byId("memory"),
    memoryChart(moment),
    html("input", { id: "moment", "data-key": "moment", type: "range", min: 0, max: memoryColumn("kernels").length - 1, value: moment, "aria-label": "Kernel", onchange }),
    momentLine(moment),
    higherPeakRow(),
    momentRows(moment),
    notes,
  );
}
