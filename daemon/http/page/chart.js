// Bars over time, with their scale in words.
import { element } from "./dom.js";

const HEIGHT = 100;
const WIDTH = 1000;

/**
 * Its two values are stacked. Nothing is drawn between two bars, since nothing is known there.
 * @typedef {{from: number, to: number, allowed: number, denied: number}} Bar
 */

/** @type {(tag: string, attributes: Record<string, string>, ...children: Node[]) => SVGElement} */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * @param {Bar[]} bars
 * @param {{from: number, to: number, labels: [string, string]}} axis
 * @param {(peak: number) => string} inWords
 */
export function chart(bars, { from, to, labels }, inWords) {
  const peak = Math.max(0, ...bars.map(({ allowed, denied }) => allowed + denied));
  /** @param {number} time */
  const x = (time) => ((WIDTH * Math.max(0, time - from)) / (to - from)).toFixed(1);
  /** @param {"allowed" | "denied"} series */
  function draw(series) {
    const boxes = bars.filter((bar) => bar[series] > 0).map((bar) => {
      const base = HEIGHT * (1 - (series === "denied" ? bar.allowed / peak : 0));
      // One refusal beside a million still shows.
      const top = base - Math.max(3, (HEIGHT * bar[series]) / peak);
      return `M${x(bar.from)},${base.toFixed(1)}V${top.toFixed(1)}H${x(bar.to)}V${base.toFixed(1)}Z`;
    });
    return boxes.length > 0 ? [shape("path", { class: series, d: boxes.join("") })] : [];
  }
  const box = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" };
  const scale = [labels[0], peak > 0 ? `peak ${inWords(peak)}` : "", labels[1]];
  return element(
    "div",
    "chart",
    shape("svg", box, ...draw("allowed"), ...draw("denied")),
    element("div", "scale quiet", ...scale.map((text) => element("span", "", text))),
  );
}
