// A feature's lines, in which a value can be pinned and neighbours merged.

import { button, html, lineText, note } from "./dom.js";
import { editable, numberFrom, select, submitter, textIn } from "./fields.js";
import { pinEdit } from "./limits.js";
import { change, editForm } from "./store.js";

/** @param {Feature} feature @param {Line} line @param {number} place */
function lineRow(feature, line, place) {
  const { merge } = line;
  /** @param {HTMLInputElement} field */
  const commit = (field) => {
    const isAsShown = field.value === line.value;
    if (isAsShown && line.isPinned) return;
    // The table writes a multiplier as "x 1.25", and groups thousands, so those spellings are read back.
    const text = (isAsShown ? line.value.replaceAll(",", "") : textIn(field)).replace(/^x/, "");
    return change(pinEdit(feature, line.at, numberFrom(text)), field);
  };
  const size = Math.max(line.value.length, 6);
  const attributes = { "data-key": `value ${place}`, size, title: "Type a value and press Enter to pin it" };
  const value = line.canPin ? editable(`Pin ${line.text}`, line.value, commit, attributes) : line.value;
  const outcomes = Object.values(feature.outcomes).map((column) => {
    const [figure, interval] = column[place] ?? [];
    return html("td", {}, figure, interval && html("span", { class: "note interval" }, interval));
  });
  const was = line.was && html("span", { class: "note was" }, line.was === "new" ? "new" : `was ${line.was}`);
  const unpin = { "aria-label": `Unpin ${line.text}`, class: "quiet" };
  const merging = { "aria-label": `Merge ${line.text} with the next`, "data-key": `merge ${place}`, class: "quiet" };
  return html(
    "tr",
    { class: line.isPinned ? "pinned" : line.isPair && "pair" },
    html(
      "td",
      { class: "text" },
      lineText(line.text, feature.text),
      line.words && html("span", { class: "note" }, ` ${line.words}`),
    ),
    html("td", { class: line.canPin ? "value" : "value fixed", "data-value": line.value }, value, was),
    ...outcomes,
    html(
      "td",
      {},
      line.isPinned && button("Unpin", () => change(pinEdit(feature, line.at, null)), unpin),
      merge && button("Merge↓", () => change(merge), merging),
    ),
  );
}

/** @param {Feature} feature */
export function linesTable(feature) {
  if (!feature.lines.length) return note("It has no line in the score of this class.");
  const headings = [feature.valueName, ...Object.keys(feature.outcomes), ""];
  const head = html("tr", {}, html("th", { class: "text" }, "line"), ...headings.map((text) => html("th", {}, text)));
  const body = html("tbody", {}, ...feature.lines.map((line, place) => lineRow(feature, line, place)));
  const scope = feature.label !== null && `${feature.name}, for ${feature.label}`;
  return html(
    "div",
    { class: "scroll", "data-scope": scope },
    html("table", { id: "lines" }, html("thead", {}, head), body),
  );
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
    return { edit: "Regroup", feature: feature.name, groups: [[...others, moved]] };
  };
  return html("section", {}, editForm(move, "Move", level, "to", target, submitter("Move")));
}
