// Draws the page for the selection, and listens to the keyboard.

function render() {
  const before = { ...state };
  const focus = document.activeElement?.dataset?.key;
  readState();
  const hasMoved = (...names) => names.some((name) => before[name] !== state[name]);
  const isNewNode = hasMoved("stage", "node", "removed");
  if (hasMoved("stage")) renderFailure();
  renderPasses(hasMoved("stage"));
  renderSource(isNewNode || hasMoved("line"));
  renderNodes(isNewNode);
  if (isNewNode) renderDetails();
  renderGraph(isNewNode || hasMoved("depth"));
  if (focus) document.querySelector(`[data-key="${focus}"]`)?.focus({ preventScroll: true });
}

const KEYS = {
  "/": () => byId("search").select(),
  j: () => stepNode(1),
  k: () => stepNode(-1),
  "]": () => stepStage(1),
  "[": () => stepStage(-1),
  p: () => stepAlong(producersOf),
  u: () => stepAlong(usersOf),
  Escape: () => select({ line: null, search: "", node: null, removed: null }),
};
const LIST_KEYS = { ArrowDown: 1, ArrowUp: -1, PageDown: 12, PageUp: -12, End: Infinity, Home: -Infinity };

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.tagName === "SELECT") return;
  if (event.target.id === "search" && event.key === "Enter") {
    byId("nodes").focus();
    stepNode(-Infinity);
  } else if (event.target.id === "nodes" && event.key in LIST_KEYS) stepNode(LIST_KEYS[event.key]);
  else if (event.target.id !== "search" && event.key in KEYS) KEYS[event.key]();
  else return;
  event.preventDefault();
}

function followTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.onchange = () => (root.dataset.theme = system.matches ? "dark" : "light");
  system.onchange();
  byId("theme").onclick = () => (root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark");
}

document.title = plain(`${data.title} · irquery`);
fill(byId("title"), data.title).title = `written by irquery ${data.version}`;
fill(byId("warnings"), data.warnings.map((text) => html("p", {}, text)));
byId("depth").onchange = (event) => select({ depth: +event.target.value });
followTheme();
listFiles();
wireNodes();
addEventListener("keydown", onKey);
addEventListener("popstate", render);
render();
