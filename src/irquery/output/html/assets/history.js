// Keeps the selection in the URL's fragment, so that a link and the Back button restore it.

// Browsers limit history calls. The strictest limit is 100 calls in 30 seconds.
const WRITE_PAUSE = 400;
let fragment = new URLSearchParams();
let lastRun = null;
let isKeyHeld = false;
let pendingWrite = null;

function writeHistory(method) {
  clearTimeout(pendingWrite);
  pendingWrite = null;
  history[method]({ file: shownFile }, "", `#${fragment}`);
}

// Each change is one entry of the history. A run of small changes, such as typing or stepping, shares one entry.
function goTo(next, run) {
  const isSameEntry = isKeyHeld || (run && run === lastRun) || `${next}` === `${fragment}`;
  if (pendingWrite && !isSameEntry) writeHistory("replaceState");
  if (`${next}` !== `${fragment}`) lastRun = run;
  fragment = next;
  render();
  if (isSameEntry) pendingWrite ??= setTimeout(() => writeHistory("replaceState"), WRITE_PAUSE);
  else writeHistory("pushState");
}

function restoreFromHistory() {
  clearTimeout(pendingWrite);
  pendingWrite = lastRun = null;
  fragment = new URLSearchParams(location.hash.slice(1));
  if (!fragment.has("file") && Number.isInteger(history.state?.file)) fragment.set("file", history.state.file);
  render();
  history.replaceState({ file: shownFile }, "");
}
