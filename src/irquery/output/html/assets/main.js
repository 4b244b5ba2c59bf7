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

// Some keyboards need AltGr, or Option on a Mac, to type a bracket.
const isShortcut = (event) => !event.getModifierState("AltGraph") && (event.ctrlKey || event.metaKey || (event.altKey && !"[]".includes(event.key)));

function onKey(event) {
  if (isShortcut(event) || event.isComposing) return;
  if (event.target.id === "search") {
    if (event.key === "Enter") openFirstMatch();
    else if (event.key === "Escape") byId("nodes").focus();
    else return;
  } else if (event.target.id === "nodes" && event.key in LIST_KEYS) stepNode(LIST_KEYS[event.key]);
  else if (event.key in KEYS) KEYS[event.key]();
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
followTheme();
listFiles();
wireNodes();
addEventListener("keydown", onKey);
addEventListener("keydown", (event) => (isKeyHeld = event.repeat && !["Shift", "Control", "Alt", "Meta"].includes(event.key)), true);
for (const name of ["keyup", "pointerdown", "blur"]) addEventListener(name, () => (isKeyHeld = false));
addEventListener("popstate", restoreFromHistory);
restoreFromHistory();
