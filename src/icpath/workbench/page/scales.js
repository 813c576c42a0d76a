// The geometry of the charts: values as pixels, and round marks along an axis.

import { byId, svg } from "./dom.js";

/** The width that a chart may take. */
export function room() {
  const style = getComputedStyle(byId("view"));
  const inside =
    byId("view").clientWidth - Number.parseFloat(style.paddingLeft) - Number.parseFloat(style.paddingRight);
  return Math.max(inside, 300);
}

/** @param {number} value */
function shortNumber(value) {
  const notation = Math.abs(value) >= 1e4 && Number(value.toPrecision(3)) === value ? "compact" : "standard";
  return (value + 0).toLocaleString("en", { notation, maximumSignificantDigits: 10, useGrouping: false });
}

/**
 * An upright scale that holds these values, with its grid and its labels.
 * @param {(number | null)[]} values
 * @param {{left: number, right: number, top: number, bottom: number}} box
 * @param {boolean} isShare
 */
export function upright(values, box, isShare) {
  const known = values.filter((value) => value !== null);
  const least = known.length ? Math.min(...known) : 0;
  const most = Math.max(...known, least + (Math.abs(least) || 1) * 1e-6);
  const span = most - least > 2e-6 * (Math.abs(least) || 1) ? most - least : Math.abs(least) || 1;
  const rough = span / Math.max(2, (box.bottom - box.top) / 22);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((size) => size * power >= rough) ?? 10);
  const [low, high] = [least - 0.06 * span, least + 1.06 * span];
  /** @param {number} value */
  const y = (value) =>
    box.bottom - ((box.bottom - box.top) * (Math.min(Math.max(value, low), high) - low)) / (high - low);
  const grid = svg("g", { class: "grid" });
  for (let count = Math.ceil(low / step); count * step <= high; count++) {
    const mark = count * step;
    const text = isShare ? `${shortNumber(100 * mark)}%` : shortNumber(Number(mark.toPrecision(12)));
    grid.append(
      svg("line", { x1: box.left, x2: box.right, y1: y(mark), y2: y(mark) }),
      svg("text", { x: box.left - 8, y: y(mark) + 4, "text-anchor": "end" }, text),
    );
  }
  return { y, grid };
}
