// Names and keys come from strangers. They enter the page only as text nodes, through these functions.

/** @typedef {Node | string} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function find(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${kind.name} called ${id}`);
  return found;
}

/**
 * Makes `parent` show these children. What is already right stays, with its focus and its selected text.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
  children.forEach((child, index) => {
    const next = typeof child === "string" ? document.createTextNode(child) : child;
    const old = parent.childNodes[index];
    if (!old) {
      parent.append(next);
    } else if (old instanceof Element && next instanceof Element && old.cloneNode().isEqualNode(next.cloneNode())) {
      show(old, ...next.childNodes);
    } else if (!old.isEqualNode(next)) {
      old.replaceWith(next);
    }
  });
}

/**
 * Isolated, so that a right-to-left mark in a key cannot reorder the text around it.
 * @param {import("./api.js").Name} name
 */
export const nameElement = (name) =>
  name.text ? element("bdi", "name", name.text) : element("span", "quiet", "(empty)");

/** @param {number} share From 0 to 1. */
export function bar(share) {
  const filled = element("div", "");
  filled.style.width = `${Math.min(100, 100 * share).toFixed(1)}%`;
  return element("div", share >= 1 ? "bar full" : "bar", filled);
}
