// The answers that irquery worked out, and look-ups into them.

const packed = Uint8Array.from(atob(byId("data").textContent), (c) => c.charCodeAt(0));
const data = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();

const hasDump = Boolean(data.stages[0].file);

const places = [];
data.files.forEach((file, number) => {
  const parts = file.path.split(/[\\/]/);
  const isTaken = (tail) => data.files.some((other) => other !== file && other.path.replaceAll("\\", "/").endsWith("/" + tail));
  let length = 1;
  while (length < parts.length && isTaken(parts.slice(-length).join("/"))) length++;
  file.label = parts.slice(-length).join("/");
  for (const [line, place] of file.places) places[place] = { file: number, line, label: `${file.label}:${line}`, isLibrary: file.isLibrary };
});

const column = (graph, field) => data.columns[graph.columns[field]];
const cell = (graph, field, row) => data.values[field][column(graph, field)[row]];
const rowCount = (graph) => column(graph, "line").length;

// The user's line of a row, which may be a near line, or else its innermost line.
function placeOf(graph, row) {
  const [user, stacks] = cell(graph, "origin", row);
  return user ?? (stacks.length ? data.stacks[stacks[0][1]][0].at(-1) : null);
}

// The place of a row as the commands show it: a line, the lines of a fused kernel's members, or a near line.
function placeText(graph, row) {
  const [, , memberPlaces, , isNear] = cell(graph, "origin", row);
  const shown = (memberPlaces.length > 1 ? memberPlaces : [placeOf(graph, row)]).map((place) => places[place]);
  if (!shown[0]) return "";
  const labels = shown.map((place, index) => (place.file === shown[index - 1]?.file ? place.line : place.label));
  return `${isNear ? "near " : ""}${labels.join(", ")}${isUnsure(graph, row) ? "?" : ""}`;
}

const isUnsure = (graph, row) => cell(graph, "origin", row)[5];
const fullName = (graph, row) => [cell(graph, "scope", row), cell(graph, "kernel", row)].filter(Boolean).join("/");

// Only a stage that has a file for each of several graphs lists them, with a total of its own.
data.stages.forEach((stage, number) => {
  stage.graphs ??= [number];
  stage.total ??= stage.graph.total;
});

const stagesOf = (compile) => compile.lanes.flatMap((lane) => lane.stages);
for (const compile of data.compiles) {
  for (const lane of compile.lanes) lane.stages.forEach((number) => Object.assign(data.stages[number], { compile, lane }));
}

// Where each failure is: its line, and its stage and row if the page has its node.
const failureSites = data.failure?.sites ?? [];
for (const site of failureSites.filter(({ stage }) => stage !== null)) {
  const stage = data.stages[site.stage];
  const row = column(stage.graph, "line").indexOf(site.dumpLine);
  site.row = row < 0 ? null : row;
  stage.failure ??= site;
  stage.compile.failure ??= site;
}

// A kernel's time, also in the row of the front end's node that it comes from.
for (const [time, ...addresses] of (data.times ?? []).flatMap(({ kernels }) => kernels)) {
  for (const [stage, row] of new Map(addresses.filter(Boolean))) {
    const times = (data.stages[stage].times ??= new Map());
    times.set(row, (times.get(row) ?? 0) + time);
  }
}

const producersOf = (graph, row) => [...new Set(column(graph, "sources")[row].map((back) => row - back))];

function usersOf(graph, row) {
  if (!graph.users) {
    graph.users = column(graph, "sources").map(() => []);
    graph.users.forEach((_, user) => producersOf(graph, user).forEach((source) => graph.users[source].push(user)));
  }
  return graph.users[row];
}

// A test passes the rows whose value in some column is among those listed for that column.
// If it has a `confirm` function, that must agree too.
function lineTest(place, withNear = false) {
  const isNear = (origin) => withNear && data.values.origin[origin][0] === place;
  const numbers = new Set(data.placesOfOrigin.flatMap((each, origin) => (each.includes(place) || isNear(origin) ? [origin] : [])));
  return { label: places[place].label + (withNear ? " and near it" : ""), needs: ["locations"], fields: new Map([["origin", numbers]]) };
}

// A node that layers share passes the test of each. This says whether one layer's part of it counts.
const layerPasses = (layer, tests) => tests.every((test) => test.hasLayer?.(layer) ?? true);

// What a stage lacks of the data that some tests need.
const lacking = (graph, tests) => tests.find((test) => test.needs.length && test.needs.every((kind) => graph.lacks.includes(kind)))?.needs[0];

function passing(graph, tests) {
  const lookups = tests.map((test) => [...test.fields].map(([field, numbers]) => [column(graph, field), numbers]));
  const confirms = tests.map((test) => test.confirm).filter(Boolean);
  return (row) => lookups.every((choices) => choices.some(([values, numbers]) => numbers.has(values[row]))) && confirms.every((confirm) => confirm(graph, row));
}

function hasRow(graph, tests) {
  const passes = passing(graph, tests);
  return column(graph, "line").some((_, row) => passes(row));
}

// Stages with the same key give the same answer to the tests.
const columnsKey = (graph, tests) => [graph.nodeCount, ...tests.flatMap((test) => [...test.fields.keys()].map((field) => graph.columns[field]))].join();

// The warnings at the top of the page are not repeated.
const noteRows = (notes) => notes.filter(([, text]) => !data.warnings.includes(text)).map(noteRow);
