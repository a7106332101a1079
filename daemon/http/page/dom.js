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
 * Marks an element as standing for one thing, so that `show` moves it when the order changes. Otherwise it would be
 * rewritten in place, and the focus would slide to another customer.
 * @param {string} identity Unique among its siblings.
 * @param {HTMLElement} made
 */
export function identified(identity, made) {
  made.dataset.identity = identity;
  return made;
}

/** @param {Node | undefined} node */
const identityOf = (node) => (node instanceof HTMLElement ? node.dataset.identity : undefined);

/** @type {(parent: Element, children: Child[]) => void} */
function update(parent, children) {
  const byIdentity = new Map([...parent.children].map((old) => [identityOf(old), old]));
  children.forEach((child, index) => {
    const next = typeof child === "string" ? document.createTextNode(child) : child;
    const same = identityOf(next) === undefined ? undefined : byIdentity.get(identityOf(next));
    if (same && same !== parent.childNodes[index]) parent.insertBefore(same, parent.childNodes[index]);
    const old = parent.childNodes[index];
    if (old instanceof Element && next instanceof Element && old.cloneNode().isEqualNode(next.cloneNode())) {
      update(old, [...next.childNodes]);
    } else if (!old || identityOf(old) !== undefined) {
      parent.insertBefore(next, old ?? null);
    } else if (!old.isEqualNode(next)) {
      old.replaceWith(next);
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/**
 * Makes `parent` show these children. What is already right stays, with its focus and its selected text.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  const focused = document.activeElement;
  update(parent, children);
  // An element loses the focus when it is moved.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/**
 * Isolated, so that a right-to-left mark in a key cannot reorder the text around it.
 * @param {import("./api.js").Name} name
 */
export const nameElement = (name) =>
  name.text ? element("bdi", "name", name.text) : element("span", "quiet", "(empty)");

/**
 * lookup.js looks the key up when it is clicked.
 * @param {import("./api.js").Name} key
 */
export function keyButton(key) {
  const button = element("button", "link", nameElement(key));
  Object.assign(button.dataset, { keyId: key.id, keyText: key.text });
  return button;
}

/** @param {number} share From 0 to 1. */
export function bar(share) {
  const filled = element("div", "");
  filled.style.width = `${Math.min(100, 100 * share).toFixed(1)}%`;
  return element("div", share >= 1 ? "bar full" : "bar", filled);
}
