// Command lines, with a button that copies them.
import { element, find, show } from "./dom.js";

const NOTICE_MS = 2000;

const notice = find("notice", HTMLElement);
let timer = 0;

/** @param {string[]} lines */
export const commandElement = (...lines) =>
  element("div", "command", element("code", "", lines.join("\n")), element("button", "copy", "Copy"));

document.addEventListener("click", ({ target }) => {
  const code = target instanceof Element && target.closest("button.copy")?.previousElementSibling;
  if (!code) return;
  getSelection()?.selectAllChildren(code);
  // A page that comes from another host over plain HTTP has no navigator.clipboard.
  show(notice, document.execCommand("copy") ? "Copied" : "Selected: copy it with the keyboard");
  clearTimeout(timer);
  timer = setTimeout(() => show(notice), NOTICE_MS);
});
