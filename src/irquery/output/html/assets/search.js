// Turns the text of the search box into tests. data.js says what a test is.
// How a word is read depends on the word alone, and never on what this dump holds.

const operatorNames = new Map(data.search.operators.map((name) => [name.toLowerCase(), name]));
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
  const isPattern = /^[\p{L}\w./*-]+$/u.test(text) && /\*|\.\.\.[^.]/.test(text) && /-op|\.\.\./i.test(text);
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
  const first = from || inParentheses;
  if (!/\.py$/i.test(path) && !from) return null;
  const files = numbersWhere(data.files, (file) => endsWithPath(file.path.toLowerCase(), path.toLowerCase()));
  const wanted = numbersWhere(places, ({ file, line }) => files.has(file) && (!first || (line >= +first && line <= +(to ?? first))));
  if (isNear) return nearTest(`near ${word}`, (place) => wanted.has(place));
  const origins = numbersWhere(data.placesOfOrigin, (each) => each.some((place) => wanted.has(place)));
  return { label: word, needs: ["locations"], fields: new Map([["origin", origins]]) };
}

// %12 or @GRAPH:%12.
function idTest(word) {
  const [, graphName, id] = word.match(/^(?:@(.+):)?(%\d+)$/) ?? [];
  if (!id) return null;
  const fields = new Map([["text", numbersWhere(data.values.text, (text) => text.startsWith(`${id} `))], ["graph", new Set()]]);
  return { label: `node ${word}`, needs: [], fields, confirm: graphName && ((graph, row) => cell(graph, "graph", row) === graphName) };
}

// The nodes of some layers, also those that they share with others.
function layerFields(hasLayer) {
  const shares = numbersWhere(data.values.shares, (each) => each.some(([layer]) => hasLayer(layer)));
  return new Map([["layer", numbersWhere(data.values.layer, hasLayer)], ["shares", shares]]);
}

// One part of a layer's name. It can list blocks, as `0-3,7` or `block1,2` do.
function partTest(part) {
  const [, stem, list] = part.match(/^(|.*?\D)(\d+(?:[-,]\d+)+)$/) ?? [];
  if (!list) return (name) => name === part;
  const ranges = list.split(",").map((range) => range.split("-").map(Number));
  const isListed = (number) => /^\d+$/.test(number) && ranges.some(([first, last = first]) => first <= +number && +number <= last);
  return (name) => name === part || (name.startsWith(stem) && isListed(name.slice(stem.length)));
}

// `layer:layers.3` is what that layer does itself, and `layer:layers.3.*` adds the layers inside it.
function layerTest(word) {
  const [, name, star] = word.toLowerCase().match(/^layer:(.+?)(\.?\*)?$/) ?? [];
  if (!name) return null;
  const parts = name.split(".").map(partTest);
  const hasLayer = (layer) => {
    const own = (layer ?? "(none)").toLowerCase().split(".");
    return (star ? own.length >= parts.length : own.length === parts.length) && parts.every((fits, index) => fits(own[index]));
  };
  return { label: word, needs: [], fields: layerFields(hasLayer), hasLayer };
}

// A number is one size in the shape of a result.
function sizeTest(word) {
  if (!/^-?\d+$/.test(word)) return null;
  const size = new RegExp(`[( ]${word}[,)]`);
  return { label: `size ${word}`, needs: ["types"], fields: new Map([["type", numbersWhere(data.values.type, ([text]) => size.test(text))]]) };
}

function dtypeTest(word) {
  const dtype = dtypeNames.get(word.toLowerCase());
  if (!dtype) return null;
  return { label: `dtype ${dtype}`, needs: ["types"], fields: new Map([["type", numbersWhere(data.values.type, ([, own]) => own === dtype)]]) };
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
const SHOWN = { text: null, title: null, op: null, graph: null, marks: null, attrs: null, devices: null, type: "types", scope: "scopes", kernel: "full names" };
const foldedValues = {};
const folded = (field) => (foldedValues[field] ??= data.values[field].map((value) => (Array.isArray(value) ? value.flat().join(" ") : value ?? "").toLowerCase()));

// An operator of MindSpore means just that name, so Conv2D does not find Conv2DBackpropInput.
// A call, a parameter or a layer may have the same name. Layers are named in lower case.
function operatorTest(word) {
  const lower = word.toLowerCase();
  if (!operatorNames.has(lower)) return null;
  const whole = new RegExp(`^[^(]*\\b${literal(lower)}\\b`);
  const named = ["op", "title", "text"].map((field) => [field, numbersWhere(folded(field), (text) => text.includes(lower) && whole.test(text))]);
  const layers = word === lower ? layerFields((layer) => layer?.split(".").includes(word)) : [];
  return { label: `operator ${operatorNames.get(lower)}${word === lower ? ` or layer ${word}` : ""}`, needs: [], fields: new Map([...named, ...layers]) };
}

// `fc1` finds that layer, and text that has the word. It does not find `fc10`, nor the other users of `fc1.weight`.
function textTest(word) {
  const pieces = word.toLowerCase().split("*").filter(Boolean);
  const body = `${/^\d/.test(word) ? "(?<!\\d)" : ""}${pieces.map(literal).join(".*?")}${/\d$/.test(word) ? "(?!\\d)" : ""}`;
  const [inName, inText] = [new RegExp(body), new RegExp(`${body}(?!\\.[a-z_])`)];
  const having = (field) => numbersWhere(folded(field), (text) => pieces.every((piece) => text.includes(piece)) && (["text", "marks", "attrs"].includes(field) ? inText : inName).test(text));
  const found = Object.keys(SHOWN).map((field) => [field, having(field)]);
  const fields = [...found, ...layerFields((layer) => layer && inName.test(layer.toLowerCase()))].filter(([, numbers]) => numbers.size);
  return { label: `layer or text with “${word}”`, needs: [...new Set(fields.map(([field]) => SHOWN[field] ?? null))], fields: new Map(fields) };
}

let lastSearch = { text: "", tests: [] };

function searchTests(text) {
  if (text !== lastSearch.text) {
    const names = namesIn(text.trim());
    const testsOf = (word, index, words) => {
      if (word === "near") return nearTest("near lines", () => true);
      if (word === "collectives") return { label: word, needs: [], fields: new Map([["op", numbersWhere(data.values.op, (op) => data.collectiveOps.includes(op))]]) };
      const test = idTest(word) ?? layerTest(word) ?? sizeTest(word) ?? dtypeTest(word) ?? operatorTest(word) ?? typeTest(word) ?? placeTest(word, words[index - 1] === "near");
      return test ?? word.split("/").filter((part) => /[^*]/.test(part)).map(textTest);
    };
    lastSearch = { text, tests: names.length ? [nameTest(names)] : wordsOf(text).flatMap(testsOf) };
  }
  return lastSearch.tests;
}

// The stage in which to show a search: the given one, unless the search is a whole name that `locate` finds elsewhere.
function stageOfSearch(text, stage) {
  const name = searchTests(text).find((test) => test.isName);
  const stages = name && !text.includes("*") ? stagesOfName(name) : [];
  if (stages.includes(stage) || !stages.length) return stage;
  const ofCompile = stages.find((number) => data.stages[number].compile === data.stages[stage].compile);
  // If the name was copied from this stage, another compile's kernel of that name is not what the user means.
  return ofCompile ?? (hasRow(data.stages[stage].graph, [name]) ? stage : stages[0]);
}
