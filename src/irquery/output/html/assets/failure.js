// What went wrong in the run. The texts are those that `explain` and `check --collectives` print.

/* global button, byId, data, endsWithPath, failureSites, fill, html, noteRow, openLine, openNode, places, select, span, stagesOf, state */
/* exported foldFailure, renderFailure, showWhatWentWrong */

// The user's choice by the button, or null.
let isFoldWanted = null;

// The place that a text such as `net.py:25` names, or -1 if the page does not have that line.
function placeNamed(text) {
  const [, path, line] = text.trim().match(/^(?:near )?(.+):(\d+)$/) ?? [];
  return places.findIndex((each) => each?.line === +line && endsWithPath(data.files[each.file].path, path));
}

// A line in the text of a failure is one of that failure's compile, whichever is open.
function openPlaceOfFailure(site, place) {
  const stage = site.stage ?? state.stage;
  const { compile } = data.stages[stage];
  const isFailingNode = place === site.place && Number.isInteger(site.row);
  openLine(place, isFailingNode ? [stage] : [stage, compile.opening, ...stagesOf(compile)], isFailingNode ? { node: site.row } : {});
}

// `open` is what a click on a place in the line does.
function textLine(key, pieces, open) {
  const piece = (each) => {
    if (typeof each === "string") return each;
    const [text, style] = each;
    if (style === "fold") return button("frames", { class: "link", "aria-expanded": false }, () => select({ page: state.page, frames: "all" }), text);
    const place = style === "place" ? placeNamed(text) : -1;
    return place < 0 ? span(style, text) : button(key, { class: "link" }, () => open(place), text);
  };
  return html("div", {}, pieces.map(piece), " ");
}

function renderFailure() {
  if (!data.failure) return;
  const blocks = state.frames ? data.failure.blocksWithAllFrames : data.failure.blocks;
  const lines = blocks.map(([number, own]) => own.map((pieces, index) => textLine(`failure-${number}-${index}`, pieces, (place) => openPlaceOfFailure(failureSites[number], place))));
  const fold = state.frames && button("frames", { class: "link", "aria-expanded": true }, () => select({ page: state.page, frames: null }), "Fold the library frames");
  fill(byId("failure"), lines, fold);
}

// The overview has room for the whole text. Elsewhere, the text gives way to what the user has opened.
function foldFailure() {
  const needsRoom = !state.page && (state.view !== null || Boolean(data.overview?.isFirst));
  const isFolded = isFoldWanted ?? needsRoom;
  byId("failure-body").hidden = isFolded;
  fill(byId("failure-start"), isFolded ? byId("failure-body").querySelector("div")?.textContent : state.page && "The peaks and the layers follow below.");
  fill(byId("fold-failure"), isFolded ? "Show" : "Hide").setAttribute("aria-expanded", !isFolded);
}

function showWhatWentWrong() {
  const faults = data.collectives?.lines ?? [];
  const faultLine = ([pieces, node], index) => textLine(`faults-${index}`, pieces, (place) => (node ? openNode(...node) : openLine(place, [state.stage])));
  fill(byId("faults"), faults.map(faultLine));
  byId("failure-pane").hidden = !data.failure && !faults.length;
  fill(byId("failure-title"), data.failure ? "The run failed" : "The ranks disagree");
  if (data.collectives) fill(byId("rank-notes"), data.collectives.notes.map(([kind, text], index) => noteRow([kind, index ? text : `Collectives: ${text}`])));
  byId("fold-failure").onclick = () => {
    isFoldWanted = !byId("failure-body").hidden;
    foldFailure();
  };
}
