// The lines and the layers of the whole model, the most costly first.

const MOST_RANKED = 30;

// One row for each of the largest sums. `describe` gives a key's label, and what a click on it does.
function shareRows(kind, sums, total, measure, describe, most = MOST_RANKED) {
  const ranked = largestFirst(sums);
  const rest = ranked.splice(most);
  const figures = (sum) => [meter(barText(sum, measure), sum.value, ranked[0][1].value, barTitle(sum, total, measure)), span("percent", sum.value ? percent(sum.value, total) : "?")];
  const rows = ranked.map(([key, sum]) => {
    const { label, open, isPressed } = key === null ? { label: "(none)" } : describe(key, sum.isUnsure && span("warning", " (unsure)"));
    const cells = [figures(sum), span("parts", label)];
    return open ? button(`${kind}-${key}`, { class: "share", "aria-pressed": isPressed }, open, cells) : html("div", { class: "share" }, cells);
  });
  const others = { value: rest.reduce((sum, [, { value }]) => sum + value, 0), unknown: rest.some(([, { unknown }]) => unknown) };
  return html("div", { class: kind }, rows, rest.length > 0 && html("div", { class: "share faint" }, figures(others), `${rest.length} more`));
}

const lineLabel = (place, doubt) => [placeSpans(places[place].label, "link"), doubt, span("faint shrinks sooner", " ", lineText(place, data.stages[state.stage].graph).trim())];

// The total of the stage is that of `cost`. Only what a search finds, and the times, are added up here.
function totalRows(bars) {
  const { name, total, graphs } = data.stages[state.stage];
  const { label, offset } = MEASURES[state.bars];
  const figure = (value, unknown, title) => html("span", { class: "strong", title }, barText({ value, unknown }));
  const found = figure(bars.total, bars.unknown, barTitle({ value: bars.total, unknown: bars.unknown }));
  if (offset === undefined) return html("p", { id: "total" }, `${label} at ${name}: `, found);
  return [
    html("p", { id: "total" }, `${label} at ${name}: `, figure(+total[offset], +total[offset + 1], `${exactText(total[offset])} ${label}${+total[offset + 1] ? ` are known; unknown for ${plural(+total[offset + 1], "node")}` : ""}`), graphs.length > 1 && ` in ${graphs.length} graphs`),
    state.search.trim() && html("p", { id: "found" }, "The search finds ", found, `, ${percent(bars.total, +total[offset])} of that.`),
  ];
}

function renderRanking() {
  const bars = currentBars();
  const ofLine = (place, doubt) => ({ label: lineLabel(place, doubt), open: () => toggleLine(place), isPressed: place === state.line });
  const ofLayer = (layer, doubt) => ({ label: [span("link", layer), doubt], open: () => select({ search: `layer:${layer}${state.layers ? ".*" : ""}`, line: null, list: null, node: null, removed: null }) });
  const depthTab = (depth) => button(`layers-${depth}`, { class: "tab", "aria-pressed": depth === state.layers }, () => select({ layers: depth }), depth ? `depth ${depth}` : "each by itself");
  const hasLayers = [...bars.layers.keys()].some(Boolean);
  fill(
    byId("ranking"),
    !bars.sums.size && empty("Nothing to rank."),
    bars.sums.size > 0 && [totalRows(bars), html("h3", {}, "Lines"), shareRows("lines", bars.sums, bars.total, state.bars, ofLine)],
    hasLayers && [html("h3", {}, "Layers"), html("p", {}, [1, 2, 3, null].map(depthTab)), shareRows("layers", bars.layers, bars.total, state.bars, ofLayer)],
  );
  fill(byId("source-note"), barNotes(bars).filter(Boolean).join(" "));
}
