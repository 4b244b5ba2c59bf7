// Turns the text of the search box into tests. data.js says what a test is.

const terms = data.terms.map(([kind, name, needs, field, numbers]) => ({ kind, name, needs, field, numbers, folded: name.toLowerCase() }));
const dtypeNames = new Map(data.search.dtypes);
const literal = (text) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

function numbersWhere(values, isWanted) {
  const numbers = new Set();
  values.forEach((value, number) => isWanted(value) && numbers.add(number));
  return numbers;
}

// Full names. These functions follow model/full_names.py and `locate`; a test compares the answers.

const isComplete = (name) => new RegExp(`^${data.search.root}`, "i").test(name);

function findFullNames(text) {
  const names = (text.match(/[\p{L}\w./-]+/gu) ?? []).flatMap((word) => {
    const name = word.match(new RegExp(`^.*\\w${data.search.number}(?![\\w-])`, "i"))?.[0].replace(/^[./-]+/, "").replace(new RegExp(`^\\d+_(?=${data.search.root})`), "");
    if (!name) return [];
    return isComplete(name) ? name : name.slice(name.search(`\\.(?=${data.search.root})`) + 1);
  });
  return [...new Set(names)];
}

function namesIn(text) {
  const ofFile = text.split(/[\\/]/).at(-1).match(`^${data.search.tensorFile}$`)?.[1];
  if (ofFile?.match(data.search.number)) return [ofFile];
  const names = findFullNames(text);
  const isPattern = /^[\p{L}\w./*-]+$/u.test(text) && /\*|\.\.\.[^.]/.test(text);
  // A scope may hold a space or a bracket, at which a name in a text would start.
  const isCut = names.length === 1 && isComplete(text) && !isComplete(names[0]) && text.endsWith(names[0]);
  return isPattern || isCut ? [text.replace(/^\/+|\/+$/g, "")] : names;
}

function namePattern(name, flags) {
  const pieces = name.split(/\.\.\.|\*/);
  let body = pieces.map(literal).join(".*").replace(/(\.\*){2,}/g, ".*");
  if (!name.includes("/")) body = body.replaceAll("_", "[_/\\\\. ]").replaceAll("--", "(?:/|--)");
  return new RegExp(`${isComplete(name) && pieces.length === 1 ? "^" : "(?:^|/)"}${body}$`, flags);
}

// Case matters only if a name is there as it was typed.
function nameTest(names) {
  const exact = nameTestWith(names, "");
  return stagesOfName(exact).length ? exact : nameTestWith(names, "i");
}

function nameTestWith(names, flags) {
  const patterns = names.map((name) => namePattern(name, flags));
  const ends = names.map((name) => name.split(/\.\.\.|--|[*/_]/).at(-1).toLowerCase());
  const kernels = numbersWhere(folded("kernel"), (kernel) => kernel && ends.some((end) => kernel.endsWith(end)));
  const confirm = (graph, row) => patterns.some((pattern) => pattern.test(fullName(graph, row)));
  // The scope is listed because the answer depends on it, and counts are cached by the listed columns.
  const fields = new Map([["kernel", kernels], ["scope", new Set()]]);
  return { label: `name ${names.join(" or ")}`, needs: ["full names"], fields, confirm, isName: true };
}

// The stages in which `locate` finds a name: the final graphs, or else the stages that commands read by default.
function stagesOfName(test) {
  const having = (numbers) => numbers.filter((number) => hasRow(data.stages[number].graph, [test]));
  const finals = having(data.finals);
  return finals.length ? finals : having(data.defaults);
}

// Other words.

const endsWithPath = (path, tail) => `/${path}`.replaceAll("\\", "/").endsWith("/" + tail.replaceAll("\\", "/").replace(/^\.?\//, ""));

function nearTest(label, isWanted) {
  const origins = numbersWhere(data.values.origin, ([place, , , , isNear]) => isNear && isWanted(place));
  return { label, needs: [], fields: new Map([["origin", origins]]) };
}

// FILE, FILE:LINE, FILE:FIRST-LAST or FILE(LINE), as for `--at`. After the word `near`, it means the near lines.
function placeTest(word, isNear) {
  const [, path, from, to, inParentheses] = word.match(/^(.+?)(?::(\d*)(?:-(\d+))?|\((\d+)\))?\??$/);
  const files = numbersWhere(data.files, (file) => endsWithPath(file.path.toLowerCase(), path.toLowerCase()));
  if (!files.size) return null;
  const first = from || inParentheses;
  const wanted = numbersWhere(places, ({ file, line }) => files.has(file) && (!first || (line >= +first && line <= +(to ?? first))));
  if (isNear) return nearTest(`near ${word}`, (place) => wanted.has(place));
  const origins = numbersWhere(data.placesOfOrigin, (each) => each.some((place) => wanted.has(place)));
  return { label: cutPlace(word, 19), needs: ["locations"], fields: new Map([["origin", origins]]) };
}

// %12 or @GRAPH:%12.
function idTest(word) {
  const [, graphName, id] = word.match(/^(?:@(.+):)?(%\d+)$/) ?? [];
  if (!id) return null;
  const fields = new Map([["text", numbersWhere(data.values.text, (text) => text.startsWith(`${id} `))], ["graph", new Set()]]);
  return { label: `node ${word}`, needs: [], fields, confirm: graphName && ((graph, row) => cell(graph, "graph", row) === graphName) };
}

// `layer:layers.3` is what that layer does itself, and `layer:layers.3.*` adds the layers inside it.
function layerTest(word) {
  const [, name, star] = word.toLowerCase().match(/^layer:(.+?)(\.?\*)?$/) ?? [];
  if (!name) return null;
  const layers = numbersWhere(folded("layer"), (layer) => layer === name || (star && layer.startsWith(`${name}.`)));
  return { label: word, needs: [], fields: new Map([["layer", layers]]) };
}

// `Float32(32, 10)` or `(32, 10)` is the whole type or shape of a result.
function typeTest(word) {
  const [, name, sizes] = word.replaceAll(" ", "").match(/^(\w*)\(([-\d,]*)\)$/) ?? [];
  const dtype = dtypeNames.get(name?.toLowerCase());
  if (name === undefined || (name && !dtype)) return null;
  const shape = `(${sizes.split(",").filter(Boolean).join(", ")})`;
  const types = numbersWhere(data.values.type, ([, own, label]) => label.endsWith(shape) && (!name || own === dtype));
  return { label: `type ${dtype ?? ""}${shape}`, needs: ["types"], fields: new Map([["type", types]]) };
}

// A space inside parentheses does not end a word.
function wordsOf(text) {
  const words = [];
  const plainText = text.replace(/<?Tensor\[(\w+)\], *(\([^)]*\))>?/g, "$1$2"); // As a dump spells a type.
  for (const piece of plainText.split(/\s+/).filter(Boolean)) {
    const last = words.at(-1) ?? "";
    if (last.split("(").length > last.split(")").length) words[words.length - 1] += ` ${piece}`;
    else words.push(piece);
  }
  return words;
}

// The columns whose text the page shows, each with the data that a stage needs to have it.
const SHOWN = { text: null, title: null, op: null, graph: null, marks: null, attrs: null, devices: null, type: "types", scope: "scopes", kernel: "full names", layer: null };
const foldedValues = {};
const folded = (field) => (foldedValues[field] ??= data.values[field].map((value) => (Array.isArray(value) ? value.flat().join(" ") : value ?? "").toLowerCase()));

// A whole name means just that name, so Conv2D does not find Conv2DBackpropInput.
function wordTest(word) {
  const lower = word.toLowerCase();
  const exact = terms.filter((term) => term.folded === lower || (term.kind === "dtype" && term.name === dtypeNames.get(lower)));
  let found;
  if (exact.length) {
    // A call or a parameter may have the same name as an operator.
    const whole = new RegExp(`^[^(]*\\b${literal(lower)}\\b`);
    const named = ["title", "text"].map((field) => ({ field, needs: null, numbers: numbersWhere(folded(field), (text) => text.includes(lower) && whole.test(text)) }));
    found = [...exact, ...named.filter(({ numbers }) => numbers.size)];
  } else {
    const containing = Object.entries(SHOWN).map(([field, needs]) => ({ field, needs, numbers: numbersWhere(folded(field), (text) => text.includes(lower)) }));
    found = containing.filter(({ numbers }) => numbers.size);
  }
  const fields = new Map(found.map(({ field }) => [field, new Set()]));
  found.forEach(({ field, numbers }) => numbers.forEach((number) => fields.get(field).add(number)));
  const label = exact.length ? exact.map((term) => `${term.kind} ${term.name}`).join(" or ") : `text that contains “${word}”`;
  return { label, needs: [...new Set(found.map((each) => each.needs))], fields };
}

let lastSearch = { text: "", tests: [] };

function searchTests(text) {
  if (text !== lastSearch.text) {
    const names = namesIn(text.trim());
    const testsOf = (word, index, words) => {
      if (word === "near") return nearTest("near lines", () => true);
      return idTest(word) ?? layerTest(word) ?? typeTest(word) ?? placeTest(word, words[index - 1] === "near") ?? word.split("/").filter(Boolean).map(wordTest);
    };
    lastSearch = { text, tests: names.length ? [nameTest(names)] : wordsOf(text).flatMap(testsOf) };
  }
  return lastSearch.tests;
}

// The stage in which to show a search: the given one, unless the search is a name that `locate` finds elsewhere.
function stageOfSearch(text, stage) {
  const name = searchTests(text).find((test) => test.isName);
  const stages = name ? stagesOfName(name) : [];
  if (stages.includes(stage) || !stages.length) return stage;
  const ofCompile = stages.find((number) => data.stages[number].compile === data.stages[stage].compile);
  // If the name was copied from this stage, another compile's kernel of that name is not what the user means.
  return ofCompile ?? (hasRow(data.stages[stage].graph, [name]) ? stage : stages[0]);
}
