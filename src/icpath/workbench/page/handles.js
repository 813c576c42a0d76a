// The cuts on a chart, which the pointer and the arrow keys move.

import { svg } from "./dom.js";
import { change } from "./store.js";

/** @typedef {{left: number, step: number, floor: number}} Layout The pixels of position 0, of a bin, and of the axis. */

/** @param {Feature} feature @param {Value} at @param {boolean} knot @param {Element} [source] */
export function addCut(feature, at, knot, source) {
  const label = feature.label === null ? {} : { label: feature.label };
  return change({ edit: "AddCut", feature: feature.name, at, ...label, knot }, source);
}

/** @param {Feature} feature @param {Cut} cut @param {Value} to @param {Element} [source] */
export const moveCut = (feature, cut, to, source) =>
  change({ edit: "MoveCut", feature: feature.name, old: cut.value, new: to }, source);

/** @param {Feature} feature @param {Cut} cut */
export const removeCut = (feature, cut) => change({ edit: "RemoveCut", feature: feature.name, at: cut.value });

/** Where a cut may go. No level follows the last of an order. @param {Feature} feature */
const stopsOf = ({ kind, stops }) => (kind === "ordered" ? stops.slice(0, -1) : stops);

/** @param {Feature} feature @param {number} position */
function stopNear(feature, position) {
  /** @param {Stop} stop */
  const distance = (stop) => Math.abs(stop.position - position);
  return stopsOf(feature).reduce((best, stop) => (distance(stop) < distance(best) ? stop : best));
}

/** @param {Feature} feature @param {Stop} from @param {number} way */
function nextStop(feature, from, way) {
  const beyond = stopsOf(feature).filter((stop) => way * (stop.position - from.position) > 1e-6);
  return beyond.at(way > 0 ? 0 : -1) ?? from;
}

/**
 * @param {Feature} feature @param {Cut} cut @param {number} place @param {Layout} layout
 * @param {(event: MouseEvent) => number} positionOf @param {number} tier The row of its label, or -1 for none.
 */
function handle(feature, cut, place, layout, positionOf, tier) {
  const top = 2 + 21 * Math.max(tier, 0);
  /** @type {Stop} */
  let at = cut;
  /** Where the pointer took hold of it, in bins from the cut. @type {number | null} */
  let grip = null;
  const [pill, text] = [
    svg("rect", { y: top, height: 19, rx: 10 }),
    svg("text", { y: top + 14, "text-anchor": "middle" }),
  ];
  /** @param {typeof at} stop */
  const put = (stop) => {
    at = stop;
    text.textContent = stop.text.length > 20 ? `${stop.text.slice(0, 19)}…` : stop.text;
    const width = 18 + 6.8 * text.textContent.length;
    pill.setAttribute("x", String(-width / 2));
    pill.setAttribute("width", String(width));
    group.setAttribute("transform", `translate(${layout.left + layout.step * stop.position})`);
    group.setAttribute("aria-valuenow", String(stop.position));
    group.setAttribute("aria-valuetext", stop.text);
    group.classList.toggle("moved", stop.value !== cut.value);
  };
  const commit = async () => {
    if (at.value !== cut.value) await moveCut(feature, cut, at.value);
    put(cut); // a change that holds has drawn a new chart by now
  };
  /** @param {KeyboardEvent} event */
  const keydown = (event) => {
    const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (way) put(event.shiftKey ? stopNear(feature, at.position + way) : nextStop(feature, at, way));
    else if (event.key === "Enter") commit();
    else if (event.key === "Delete" || event.key === "Backspace") removeCut(feature, cut);
    else if (event.key === "Escape") cancel();
    else return;
    event.preventDefault();
  };
  const cancel = () => {
    grip = null;
    put(cut);
  };
  const group = svg(
    "g",
    {
      class: `handle${cut.isKnot ? " knot" : ""}${tier < 0 ? " crowded" : ""}`,
      role: "slider",
      tabindex: 0,
      "aria-label": `${cut.isKnot ? "Knot" : "Cut"} ${place + 1}`,
      "data-key": `handle ${place}`,
      keydown,
      blur: cancel,
      pointercancel: cancel,
      dblclick: (event) => event.stopPropagation(),
      pointerdown: (event) => {
        if (event.button) return;
        grip = positionOf(event) - cut.position;
        group.setPointerCapture(event.pointerId);
      },
      pointermove: (event) => {
        if (grip === null) return;
        const position = positionOf(event) - grip;
        put(Math.abs(position - cut.position) * layout.step < 3 ? cut : stopNear(feature, position));
      },
      pointerup: () => {
        if (grip !== null) commit();
        grip = null;
      },
    },
    svg("title", {}, "Drag it, or use the arrows and Enter. Delete removes it."),
    svg("line", { class: "reach", y1: top, y2: layout.floor }),
    svg("line", { y1: top + 14, y2: layout.floor }),
    svg("circle", { cy: 12, r: 5 }),
    pill,
    text,
  );
  put(cut);
  return group;
}

/** @param {Feature} feature @param {SVGSVGElement} picture @param {Layout} layout */
export function cutHandles(feature, picture, layout) {
  /** @param {MouseEvent} event */
  const positionOf = (event) => (event.clientX - picture.getBoundingClientRect().left - layout.left) / layout.step;
  // Labels go in two rows. One that fits in neither shows only while it is in use.
  const taken = [Number.NEGATIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const [place, cut] of feature.cuts.entries()) {
    const [middle, half] = [layout.step * cut.position, 9 + 3.4 * Math.min(cut.text.length, 20)];
    const tier = taken.findIndex((end) => end <= middle - half);
    if (tier >= 0) taken[tier] = middle + half;
    picture.append(handle(feature, cut, place, layout, positionOf, tier));
  }
  // The first half of a double click may have been on a button, in whose place this chart was then drawn.
  let wasPressed = false;
  picture.addEventListener("mousedown", (event) => {
    wasPressed ||= event.detail === 1;
  });
  picture.addEventListener("dblclick", (event) => {
    const [position, last] = [positionOf(event), feature.ranges || feature.stops.length];
    const isKnot = feature.cuts.some((cut) => cut.isKnot);
    if (wasPressed && 0 < position && position < last) addCut(feature, stopNear(feature, position).value, isKnot);
  });
}
