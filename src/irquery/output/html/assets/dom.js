// Making elements. Text only ever becomes a text node, and nothing is parsed as HTML.

const byId = (id) => document.getElementById(id);

// Control characters, and the marks that reorder text, are shown as escapes.
const UNSAFE = /[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;
const plain = (text) => String(text).replace(UNSAFE, (c) => (c === "\n" ? "\\n" : `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`));

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(plain(child));
  }
  return element;
}

function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, plain(value));
  }
  return fill(element, children);
}

const html = (tag, attributes, ...children) => dress(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const span = (style, ...children) => html("span", { class: style }, ...children);
const noteRow = ([kind, text]) => html("p", { class: kind === "note" ? "faint" : "warning" }, text);
const empty = (text) => html("p", { class: "empty" }, text);

// `key` lets the focus find the same control again after a pane is redrawn.
const button = (key, attributes, onclick, ...children) => html("button", { type: "button", "data-key": key, ...attributes, onclick }, ...children);

const cut = (text, most) => (text.length > most ? text.slice(0, most - 1) + "…" : text);

// A place such as `net.py:25` is shortened in its path, and never in its line number.
const splitPlace = (label) => label.match(/^(.*?)(:\d.*)?$/s).slice(1).map((part) => part ?? "");

function cutPlace(label, most) {
  const [path, line] = splitPlace(label);
  return cut(path, Math.max(2, most - line.length)) + line;
}

function placeSpans(label, style) {
  const [path, line] = splitPlace(label ?? "");
  return [span(`${style} shrinks`, path), span(style, line)];
}

const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// Scrolls a pane, and not the page, until an element is in sight.
function reveal(pane, element) {
  if (!element) return;
  const top = element.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  if (top < 0 || top + element.offsetHeight > pane.clientHeight) pane.scrollTop += top - pane.clientHeight / 3;
}
