// A feature's lines, in which a value can be pinned and neighbours merged.

import { button, clamped, editable, form, html, note, select, submitter } from "./dom.js";
import { pin } from "./limits.js";
import { change, typedNumber } from "./store.js";

/** @param {Feature} feature @param {Line} line @param {number} place */
function lineRow(feature, line, place) {
  const { texts, merge } = line;
  // The table writes a multiplier as "x 1.25", and groups thousands, so those spellings are read back.
  /** @param {string} text */
  const plain = (text) => (text === line.value ? text.replaceAll(",", "") : text).replace(/^\s*x/, "");
  /** @param {string} text */
  const commit = (text) => pin(feature, line.at, typedNumber(plain(text)));
  const attributes = { "data-key": `value ${place}`, title: "Type a value and press Enter to pin it" };
  const value = line.canPin ? editable(`Pin ${line.text}`, line.value, commit, attributes) : line.value;
  const unpin = { "aria-label": `Unpin ${line.text}`, class: "quiet" };
  const merging = { "aria-label": `Merge ${line.text} with the next`, "data-key": `merge ${place}`, class: "quiet" };
  return html(
    "tr",
    { class: line.isPinned ? "pinned" : line.isPair && "pair" },
    html("td", { class: "text" }, clamped(line.text), line.words && html("span", { class: "note" }, ` ${line.words}`)),
    html("td", { class: line.canPin ? "value" : "value fixed" }, value),
    html("td", { class: "note" }, line.was),
    html("td", {}, texts.volume),
    html("td", {}, texts.observed),
    html("td", { class: "note" }, texts.low && `${texts.low} to ${texts.high}`),
    html(
      "td",
      {},
      line.isPinned && button("Unpin", () => pin(feature, line.at, null), unpin),
      merge && button("Merge ↓", () => change(merge), merging),
    ),
  );
}

/** @param {Feature} feature */
export function linesTable(feature) {
  if (!feature.lines.length) return note("It has no line in the score of this class.");
  const was = feature.lines.some((line) => line.was) ? "was" : "";
  const headings = [feature.valueName, was, feature.rowsName, feature.rateName, "95% interval", ""];
  const head = html("tr", {}, html("th", { class: "text" }, "line"), ...headings.map((text) => html("th", {}, text)));
  const body = html("tbody", {}, ...feature.lines.map((line, place) => lineRow(feature, line, place)));
  return html("div", { class: "scroll" }, html("table", { id: "lines" }, html("thead", {}, head), body));
}

/** @param {Feature} feature */
export function regroupForm(feature) {
  const lines = feature.lines.filter((line) => line.members.length);
  const texts = feature.levels.map((each) => each.text);
  const level = select("Level to move", texts);
  const target = select("Line to move it to", ["a line of its own", ...lines.map((line) => line.text)]);
  const move = () => {
    const moved = feature.levels[level.selectedIndex]?.value ?? null;
    const others = lines[target.selectedIndex - 1]?.members.filter((member) => member !== moved) ?? [];
    return change({ edit: "Regroup", feature: feature.name, groups: [[...others, moved]] });
  };
  return html("section", {}, form(move, "Move", level, "to", target, submitter("Move")));
}
