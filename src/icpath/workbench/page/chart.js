// A feature's chart: the model's effect above, and the outcomes and the rows below, on one axis.

import { html, svg } from "./dom.js";
import { cutHandles } from "./handles.js";
import { dateText, room, shortNumber, upright } from "./scales.js";

const [LEFT, RIGHT, TOP] = [52, 14, 46];
const LETTER = 6.4; // about the width of one, in pixels
const GAP = 0.6; // in bins, between the ranges of a number and its missing values or codes

/** @typedef {(position: number, isApart?: boolean) => number} Across */

/** @param {Feature} feature @param {Piece[]} pieces @param {Across} x @param {(value: number) => number} y */
function effectPath(feature, pieces, x, y) {
  const ranges = feature.kind === "ordered" ? feature.stops.length : feature.edges.length - 1;
  const parts = pieces.map(([start, end, first, last], place) => {
    const [isApart, inset] = [start >= ranges, start >= ranges ? 0.14 : 0];
    const pen = place && !isApart ? "L" : "M";
    return `${pen}${x(start + inset, isApart)},${y(first)}L${x(end - inset, isApart)},${y(last)}`;
  });
  return parts.join("");
}

/**
 * The positions and texts along a number's ranges, as many as there is room for.
 * @param {Feature} feature @param {number} step The width of a bin.
 * @returns {[number, string][]}
 */
function numberMarks({ edges, values, bins, kind }, step) {
  /** @param {string[]} texts */
  const spacing = (texts) => Math.ceil((Math.max(0, ...texts.map((text) => text.length)) * LETTER + 14) / step);
  if (values.length) {
    const every = spacing(values.map(([, text]) => text));
    return values.filter((_, count) => count % every === 0).map(([place, text]) => [place + 0.5, text]);
  }
  const marks = edges.map((edge) => (kind === "date" ? dateText(Math.round(edge)) : shortNumber(edge)));
  const [every, ranges] = [spacing(marks), edges.length - 1];
  // The outer bins take the tails too, so their far ends get no mark.
  const last = bins.length > ranges ? ranges - every / 2 - 0.5 : ranges - 1;
  return [...marks.entries()].filter(([place]) => place > 0 && place <= last && place % every === 0);
}

/** @param {Feature} feature @param {Across} x @param {number} y @param {boolean} isSlanted */
function axisLabels(feature, x, y, isSlanted) {
  const { edges, bins } = feature;
  const ranges = Math.max(edges.length - 1, 0);
  const labels = numberMarks(feature, x(1) - x(0)).map(([position, text]) =>
    svg("text", { x: x(position), y, "text-anchor": "middle" }, text),
  );
  for (const [place, { label }] of [...bins.entries()].slice(ranges)) {
    const middle = x(place + 0.5, true);
    const text = label.length > 18 ? `${label.slice(0, 17)}…` : label;
    const slant = isSlanted ? { "text-anchor": "end", transform: `rotate(-35 ${middle} ${y})` } : {};
    labels.push(svg("text", { x: middle, y, "text-anchor": "middle", ...slant }, text, svg("title", {}, label)));
  }
  return labels;
}

/** @param {Feature} feature @param {Bin} bin */
function binText(feature, { label, texts }) {
  const observed = `${feature.rateName} ${texts.observed} (${texts.low} to ${texts.high})`;
  const predicted = texts.predicted && `, predicted ${texts.predicted}`;
  return `${label}\n${texts.volume} of the ${feature.rowsName}${texts.observed && `\n${observed}${predicted}`}`;
}

/** @param {string} kind @param {string} text */
const key = (kind, text) => html("span", {}, html("i", { class: `key ${kind}` }), text);

/** @param {Feature} feature */
export function chart(feature) {
  const { bins, edges, effect, before } = feature;
  const width = room();
  const ranges = Math.max(edges.length - 1, 0);
  // Beside ranges, a named bin is wide enough for its name.
  const wide = ranges ? Math.max(1, ranges / 14) : 1;
  const gap = ranges && bins.length > ranges ? GAP : 0;
  const step = (width - LEFT - RIGHT) / (ranges + gap + wide * (bins.length - ranges));
  /** @type {Across} */
  const x = (position, isApart = false) =>
    LEFT + step * (isApart && position >= ranges ? ranges + gap + wide * (position - ranges) : position);
  const longest = Math.max(0, ...bins.slice(ranges).map((bin) => Math.min(bin.label.length, 18))) * LETTER;
  const isSlanted = longest > step * wide;
  const panel = Math.min(Math.max(0.135 * innerHeight, 90) + Math.max(innerHeight - 800, 0) / 8, 230);
  const sides = { left: LEFT, right: width - RIGHT };
  const upper = { ...sides, top: TOP, bottom: TOP + (effect.length ? panel : 0) };
  const lowerTop = upper.bottom + (effect.length ? 32 : 0);
  const lower = { ...sides, top: lowerTop, bottom: lowerTop + panel * (effect.length ? 0.9 : 1.6) };
  const floor = lower.bottom + 36;
  const height = floor + 24 + (isSlanted ? 0.58 * longest : 0);

  const hasMoved = before.length > 0 && JSON.stringify(before) !== JSON.stringify(effect);
  const effects = upright(
    [feature.neutral, ...[...effect, ...before].flatMap((piece) => piece.slice(2))],
    upper,
    false,
  );
  // The interval of a bin with a few rows would flatten all the others, so it may run off the scale.
  const most = Math.max(...bins.map((bin) => bin.volume));
  const ends = bins.flatMap((bin) => [
    bin.observed,
    bin.predicted,
    ...(bin.volume > most / 25 ? [bin.low, bin.high] : []),
  ]);
  const rates = upright(ends, lower, feature.isShare);

  /** @param {Bin} bin */
  const runsOff = ({ low, high }) =>
    low !== null && high !== null && (rates.y(high) <= lower.top + 0.01 || rates.y(low) >= lower.bottom - 0.01);

  const marks = bins.map((bin, place) => {
    const [left, right] = [x(place, place >= ranges), x(place + 1, place >= ranges)];
    const [middle, tall] = [(left + right) / 2, bin.volume && Math.max((30 * bin.volume) / most, 1)];
    const half = Math.min((right - left) / 2 - 0.75, 36);
    return svg(
      "g",
      { class: "bin" },
      svg("title", {}, binText(feature, bin)),
      svg("rect", { class: "area", x: left, width: right - left, y: lower.top, height: floor - lower.top }),
      svg("rect", { class: "rows", x: middle - half, width: Math.max(2 * half, 0.5), y: floor - tall, height: tall }),
      bin.low !== null &&
        bin.high !== null &&
        svg("line", {
          class: runsOff(bin) ? "interval cut-short" : "interval",
          x1: middle,
          x2: middle,
          y1: rates.y(bin.low),
          y2: rates.y(bin.high),
        }),
      bin.predicted !== null &&
        svg("path", { class: "predicted", d: `M${middle - 0.7 * half},${rates.y(bin.predicted)}h${1.4 * half}` }),
      bin.observed !== null && svg("circle", { class: "observed", cx: middle, cy: rates.y(bin.observed), r: 3 }),
    );
  });
  /** @param {number} y @param {string} text */
  const title = (y, text) => svg("text", { class: "title", x: 0, y }, text);
  const neutral = effects.y(feature.neutral);
  const picture = svg(
    "svg",
    { class: "chart", width, height, role: "group", "aria-label": `The chart of ${feature.text}` },
    effect.length > 0 &&
      svg(
        "g",
        {},
        title(TOP - 12, feature.valueName),
        effects.grid,
        svg("line", { class: "neutral", x1: LEFT, x2: sides.right, y1: neutral, y2: neutral }),
        hasMoved && svg("path", { class: "before", d: effectPath(feature, before, x, effects.y) }),
        svg("path", { class: "effect", d: effectPath(feature, effect, x, effects.y) }),
      ),
    title(lower.top - 11, feature.rateName),
    rates.grid,
    ...marks,
    svg("line", { class: "neutral", x1: LEFT, x2: sides.right, y1: floor, y2: floor }),
    ...axisLabels(feature, x, floor + 17, isSlanted),
  );
  if (ranges || feature.stops.length > 1) cutHandles(feature, picture, { left: LEFT, step, floor });
  const widths = edges.slice(1).map((edge, place) => edge - (edges[place] ?? 0));
  const legend = html(
    "figcaption",
    {},
    effect.length > 0 && key("effect", "its own lines"),
    hasMoved && key("before", "before the last change"),
    key("observed", "observed, with 95% interval"),
    bins.some((bin) => bin.predicted !== null) && key("predicted", "whole model"),
    key("rows", feature.rowsName),
    feature.rateNote && html("span", {}, feature.rateNote),
    bins.some(runsOff) && html("span", {}, "A dotted interval runs off the scale."),
    Math.max(...widths) > 1.001 * Math.min(...widths) && html("span", {}, "The axis is not even."),
  );
  return html("figure", {}, picture, legend);
}
