// Draws the page for the selection, and listens to the keyboard.

function render() {
  const before = state.page ? { frames: state.frames } : { ...state };
  const focused = document.activeElement;
  const wasInGraph = byId("graph").contains(focused);
  readState();
  const hasMoved = (...names) => names.some((name) => before[name] !== state[name]);
  if (hasMoved("frames")) renderFailure();
  foldFailure();
  renderPages();
  byId("middle").classList.toggle("has-table", state.view !== null);
  document.body.classList.toggle("overview", state.page !== null);
  fill(byId("overview"));
  if (state.page) {
    // The other panes are hidden, and are drawn afresh when they come back.
    listedFor = "";
    fill(byId("memory"));
    renderPasses(false);
    renderOverview();
    return keepFocus(focused, false, false);
  }
  const isNewNode = hasMoved("stage", "node", "removed");
  // Until the user selects a node, the text of a failure needs the room.
  const isUntouched = shownFailure() && !fragment.has("node");
  byId("details-pane").hidden = !selected() || Boolean(isUntouched);
  byId("graph-pane").hidden = !selected() || Boolean(isUntouched && innerHeight < 800);
  renderPasses(hasMoved("stage"));
  if (isNewNode) renderDetails();
  renderView({ compile: data.stages[before.stage]?.compile !== openCompile(), line: hasMoved("line"), node: isNewNode, view: hasMoved("view") });
  renderNodes(isNewNode);
  renderGraph(isNewNode || hasMoved("depth"));
  keepFocus(focused, wasInGraph, isNewNode);
}

// A control that was drawn again gets the focus back. If it is gone, the selected node's box or the list does.
function keepFocus(focused, wasInGraph, isNewNode) {
  const isShown = (element) => element?.getClientRects().length > 0;
  if (isShown(focused)) return;
  const same = wasInGraph && isNewNode ? null : document.querySelector(`[data-key="${CSS.escape(focused.dataset.key)}"]`);
  const box = wasInGraph ? document.querySelector(".box.chosen") : null;
  [same, box, byId("nodes"), byId("pages").firstChild].find(isShown)?.focus({ preventScroll: true });
}

const KEYS = {
  "/": () => {
    if (state.page) select({});
    byId("search").select();
  },
  j: () => stepNode(1),
  k: () => stepNode(-1),
  "]": () => stepStage(1),
  "[": () => stepStage(-1),
  p: () => stepAlong(producersOf),
  u: () => stepAlong(usersOf),
  Escape: () => select({ line: null, search: "", node: null, removed: null }),
};
const LIST_KEYS = { ArrowDown: 1, ArrowUp: -1, PageDown: 12, PageUp: -12, End: Infinity, Home: -Infinity };

// Some keyboards need AltGr, or Option on a Mac, to type a bracket.
const isShortcut = (event) => !event.getModifierState("AltGraph") && (event.ctrlKey || event.metaKey || (event.altKey && !"[]".includes(event.key)));

function onKey(event) {
  if (isShortcut(event) || event.isComposing || !hasDump) return;
  if (event.target.id === "search") {
    if (event.key === "Enter") openFirstMatch();
    else if (event.key === "Escape") {
      select({ search: "" });
      byId("nodes").focus();
    } else return;
  } else if (event.target.id === "nodes" && event.key in LIST_KEYS) stepNode(LIST_KEYS[event.key]);
  else if (event.key in KEYS && (!state.page || event.key === "/")) KEYS[event.key]();
  else return;
  event.preventDefault();
}

// A browser may refuse storage to a file. The choice then lasts until the page is closed.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function followTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  system.onchange = () => (root.dataset.theme = withStorage((storage) => storage.getItem("irquery-theme")) ?? systemTheme());
  system.onchange();
  byId("theme").onclick = () => {
    const theme = (root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark");
    withStorage((storage) => (theme === systemTheme() ? storage.removeItem("irquery-theme") : storage.setItem("irquery-theme", theme)));
  };
}

document.title = plain(`${data.title} · irquery`);
fill(byId("title"), data.title).title = `written by irquery ${data.version}`;
fill(byId("warnings"), data.warnings.map((text) => html("p", {}, text)));
byId("depth").onchange = (event) => select({ depth: +event.target.value });
document.querySelector("main").classList.toggle("no-dump", !hasDump);
showWhatWentWrong();
followTheme();
listFiles();
wireNodes();
addEventListener("keydown", onKey);
addEventListener("keydown", (event) => (isKeyHeld = event.repeat && !["Shift", "Control", "Alt", "Meta"].includes(event.key)), true);
for (const name of ["keyup", "pointerdown", "blur"]) addEventListener(name, () => (isKeyHeld = false));
addEventListener("popstate", restoreFromHistory);
restoreFromHistory();
