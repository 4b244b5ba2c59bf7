// The answers that irquery worked out, and look-ups into them.

const packed = Uint8Array.from(atob(byId("data").textContent), (c) => c.charCodeAt(0));
const data = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();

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
  const [, , memberPlaces, , isNear, isUnsure] = cell(graph, "origin", row);
  const shown = (memberPlaces.length > 1 ? memberPlaces : [placeOf(graph, row)]).map((place) => places[place]);
  if (!shown[0]) return "";
  const labels = shown.map((place, index) => (place.file === shown[index - 1]?.file ? place.line : place.label));
  return `${isNear ? "near " : ""}${labels.join(", ")}${isUnsure ? "?" : ""}`;
}

const producersOf = (graph, row) => [...new Set(column(graph, "sources")[row].map((back) => row - back))];

function usersOf(graph, row) {
  if (!graph.users) {
    graph.users = column(graph, "sources").map(() => []);
    graph.users.forEach((_, user) => producersOf(graph, user).forEach((source) => graph.users[source].push(user)));
  }
  return graph.users[row];
}

const terms = data.terms.map(([kind, name, needs, field, numbers]) => ({ kind, name, needs, field, numbers, folded: name.toLowerCase() }));

// A test passes the rows whose value in some column is among those listed for that column.
function lineTest(place) {
  const numbers = new Set(data.placesOfOrigin.flatMap((each, origin) => (each.includes(place) ? [origin] : [])));
  return { label: places[place].label, needs: ["locations"], fields: new Map([["origin", numbers]]) };
}

// A whole name means just that name, so Conv2D does not find Conv2DBackpropInput.
function wordTest(word) {
  const exact = terms.filter((term) => term.folded === word.toLowerCase());
  const found = exact.length ? exact.slice(0, 1) : terms.filter((term) => term.folded.includes(word.toLowerCase()));
  const fields = new Map();
  for (const term of found) {
    if (!fields.has(term.field)) fields.set(term.field, new Set());
    term.numbers.forEach((number) => fields.get(term.field).add(number));
  }
  const label = exact.length ? `${found[0].kind} ${found[0].name}` : `names that contain “${word}”`;
  return { label, needs: [...new Set(found.map((term) => term.needs))], fields };
}

// What a stage lacks of the data that some tests need.
const lacking = (graph, tests) => tests.find((test) => test.needs.length && test.needs.every((kind) => graph.lacks.includes(kind)))?.needs[0];

function passing(graph, tests) {
  const lookups = tests.map((test) => [...test.fields].map(([field, numbers]) => [column(graph, field), numbers]));
  return (row) => lookups.every((choices) => choices.some(([values, numbers]) => numbers.has(values[row])));
}
