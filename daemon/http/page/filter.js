// The filter by a limiter's name, which applies to the whole overview.
import { element, find, nameElement } from "./dom.js";

/** @typedef {import("./api.js").Name} Name */

export const filter = find("filter", HTMLInputElement);

/**
 * As PassesFilter in status_json.cc.
 * @param {Name} name
 */
export const passesFilter = ({ text }) =>
  [text, text.replaceAll("\\\\", "\\")].some((form) => form.toLowerCase().includes(filter.value.trim().toLowerCase()));

/**
 * It sets the filter to the name, or clears it again.
 * @param {Name} name
 */
export function filterButton(name) {
  const button = element("button", "link", nameElement(name));
  button.dataset.filter = name.text;
  return button;
}

document.addEventListener("click", ({ target }) => {
  const text = target instanceof Element ? target.closest("button")?.dataset.filter : undefined;
  if (text === undefined) return;
  filter.value = filter.value === text ? "" : text;
  filter.dispatchEvent(new Event("input"));
});
