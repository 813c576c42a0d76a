// A feature's chart: the model's effect above, and the outcomes and the rows below, on one axis.

import { html, svg } from "./dom.js";
import { cutHandles } from "./handles.js";
import { room, upright } from "./scales.js";

const [LEFT, RIGHT, TOP] = [52, 14, 46];
const [LETTER, LINE] = [6.6, 13]; // about the width of one, and the height of a line of them, in pixels
const [MOST_LINES, MOST_SLANTED] = [4, 28]; // of a level's name, in lines if it is upright and in letters if not
const GAP = 0.6; // in bins, between the ranges of a number and its missing values or codes

/** @typedef {(position: number, isApart?: boolean) => number} Across */

/** @param {Feature} feature @param {Piece[]} pieces @param {Across} x @param {(value: number) => number} y */
function effectPath(feature, pieces, x, y) {
  const ranges = feature.ranges || feature.stops.length;
  const parts = pieces.map(([start, end, first, last], place) => {
    const [isApart, inset] = [start >= ranges, start >= ranges ? 0.14 : 0];
    const pen = place && !isApart ? "L" : "M";
    return `${pen}${x(start + inset, isApart)},${y(first)}L${x(end - inset, isApart)},${y(last)}`;
  });
  return parts.join("");
}

/** As many of a number's marks as there is room for. @param {Feature} feature @param {number} step A bin's width. */
function numberMarks({ marks, ranges, bins }, step) {
  const width = Math.max(0, ...marks.map(([, text]) => text.length)) * LETTER + 12;
  const every = Math.ceil(width / step);
  const last = bins.length > ranges ? ranges + GAP - width / 2 / step : ranges;
  return marks.filter(([position]) => position <= last && Math.floor(position) % every === 0);
}

/** A name in lines of so many letters, or null if it does not fit. @param {string} name @param {number} letters */
function wrapped(name, letters) {
  const lines = [""];
  for (const word of name.split(/(?<=[ _])/)) {
    if ((lines.at(-1) + word).trimEnd().length > letters) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines.length <= MOST_LINES && lines.every((line) => line.trimEnd().length <= letters) ? lines : null;
}

/**
 * The labels below the axis, and how far down they reach. Names are slanted if any does not fit its bin.
 * @param {Feature} feature @param {Across} x @param {number} y
 */
function axisLabels(feature, x, y) {
  const { ranges, bins } = feature;
  const labels = numberMarks(feature, x(1) - x(0)).map(([position, text]) =>
    svg("text", { class: "mark", x: x(position), y, "text-anchor": "middle" }, text),
  );
  const names = bins.slice(ranges).map((bin) => bin.label);
  const width = x(ranges + 1, true) - x(ranges, true);
  const isSlanted = names.some((name) => !wrapped(name, width / LETTER));
  let depth = 0;
  for (const [place, name] of names.entries()) {
    const middle = x(ranges + place + 0.5, true);
    const label = svg("text", { class: "name", x: middle, y, "text-anchor": isSlanted ? "end" : "middle" });
    if (isSlanted) {
      // Names that begin alike often differ at their ends, so it is the middle that gives way.
      const half = Math.floor(Math.min(MOST_SLANTED, (middle + 10) / 0.5 / LETTER) / 2);
      label.append(name.length > 2 * half ? `${name.slice(0, half)}…${name.slice(1 - half)}` : name);
      label.setAttribute("transform", `rotate(-60 ${middle - 1} ${y - 6})`);
      depth = Math.max(depth, 0.85 * LETTER * Math.min(name.length, 2 * half));
    } else {
      const lines = wrapped(name, width / LETTER) ?? [];
      label.append(...lines.map((line, at) => svg("tspan", { x: middle, dy: at && LINE }, line)));
      depth = Math.max(depth, LINE * (lines.length - 1));
    }
    label.append(svg("title", {}, name));
    if (place % Math.ceil(LINE / width) === 0) labels.push(label);
  }
  return { labels, depth };
}

/** @param {Feature} feature @param {Bin} bin */
function binText(feature, { label, texts }) {
  const observed = `${feature.rateName} ${texts.observed} (${texts.interval})`;
  const predicted = texts.predicted && `, predicted ${texts.predicted}`;
  const ratio = texts.ratio && `actual / expected ${texts.ratio}`;
  const lines = [label, `${texts.volume} of the ${feature.rowsName}`, texts.observed && observed + predicted, ratio];
  return lines.filter(Boolean).join("\n");
}

/** @param {string} kind @param {string} text */
const key = (kind, text) => html("span", {}, html("i", { class: `key ${kind}` }), text);

/** @param {Feature} feature */
export function chart(feature) {
  const { bins, ranges, effect, before } = feature;
  const width = room();
  const [named, gap] = [bins.length - ranges, ranges && bins.length > ranges ? GAP : 0];
  // Beside ranges, a named bin is wide enough for its name, so long as all such take at most a third.
  const inside = width - LEFT - RIGHT;
  const wanted = LETTER * Math.max(0, ...bins.slice(ranges).map((bin) => bin.label.length + 1));
  const wide = Math.max(inside / (bins.length + gap), ranges && Math.min(wanted, inside / 3 / named));
  const step = ranges ? (inside - wide * named) / (ranges + gap) : wide;
  /** @type {Across} */
  const x = (position, isApart = false) =>
    LEFT + (isApart && position >= ranges ? step * (ranges + gap) + wide * (position - ranges) : step * position);
  const panel = Math.min(Math.max(0.135 * innerHeight, 90) + Math.max(innerHeight - 800, 0) / 8, 230);
  const sides = { left: LEFT, right: width - RIGHT };
  const upper = { ...sides, top: TOP, bottom: TOP + (effect.length ? panel : 0) };
  const lowerTop = upper.bottom + (effect.length ? 32 : 0);
  const lower = { ...sides, top: lowerTop, bottom: lowerTop + panel * (effect.length ? 0.9 : 1.6) };
  const floor = lower.bottom + 36;
  const axis = axisLabels(feature, x, floor + 17);
  const height = floor + 24 + axis.depth;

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
        { class: "effects" },
        title(TOP - 12, feature.valueName),
        effects.grid,
        svg("line", { class: "neutral", x1: LEFT, x2: sides.right, y1: neutral, y2: neutral }),
        hasMoved && svg("path", { class: "before", d: effectPath(feature, before, x, effects.y) }),
        svg("path", { class: "effect", d: effectPath(feature, effect, x, effects.y) }),
        ...feature.dots.map(([at, value]) => svg("circle", { class: "dot", cx: x(at), cy: effects.y(value), r: 3.25 })),
      ),
    title(lower.top - 11, feature.rateName),
    rates.grid,
    ...marks,
    svg("line", { class: "neutral", x1: LEFT, x2: sides.right, y1: floor, y2: floor }),
    ...axis.labels,
  );
  if (feature.stops.length > 1) cutHandles(feature, picture, { left: LEFT, step, floor });
  const legend = html(
    "figcaption",
    {},
    effect.length > 0 &&
      key("effect", feature.lines.some((line) => line.isPair) ? "its own lines, without its pairs" : "its own lines"),
    hasMoved && key("before", "before the last change"),
    key("observed", "observed, with 95% interval"),
    bins.some((bin) => bin.predicted !== null) && key("predicted", "whole model"),
    key("rows", feature.rowsName),
    feature.rateNote && html("span", {}, feature.rateNote),
    bins.some(runsOff) && html("span", {}, "A dotted interval runs off the scale."),
    !feature.isEven && html("span", {}, "The axis is not even."),
  );
  return html("figure", {}, picture, legend);
}
