// The rarer edits: exact lists of cuts, pins on slopes, and limits on lines.

import { button, folded, html } from "./dom.js";
import { input, Mistyped, numberIn, select, submitter, textIn, valueFrom } from "./fields.js";
import { change, editForm } from "./store.js";

/** A control for one of a feature's values. @param {Feature} feature @param {string} label */
export function valueField(feature, label, placeholder = "") {
  if (feature.kind === "ordered") return select(label, ["", ...feature.stops.map((stop) => stop.text)]);
  return feature.kind === "date"
    ? input(label, { class: "date", placeholder: "2020-12-31" })
    : input(label, { class: "short", placeholder });
}

/** @param {Feature} feature @param {Value} at @param {Value} value @returns {Edit} */
export function pinEdit(feature, at, value) {
  const label = feature.label === null ? {} : { label: feature.label };
  return { edit: "Pin", feature: feature.name, at, value, ...label };
}

/** @param {Feature} feature */
function cutListForm(feature) {
  const cuts = input("All cuts", { value: feature.cuts.map((cut) => cut.value).join("; "), class: "long" });
  const slopes = input("As knots of a slope", { type: "checkbox", checked: feature.cuts.some((cut) => cut.isKnot) });
  const read = () => {
    const texts = cuts.value.split(/;|,\s/).filter((text) => text.trim());
    if (!texts.length) throw new Mistyped("“All cuts” needs at least one. To have none, drop the feature.");
    const values = texts.map((text) => valueFrom(feature, text));
    return { edit: "SetCuts", feature: feature.name, cuts: values, slopes: slopes.checked };
  };
  const asKnots = feature.canSlope && html("label", {}, slopes, " as knots of a slope");
  return editForm(read, "Cut at exactly", cuts, asKnots, submitter("Set cuts"));
}

/** @param {Feature} feature */
function slopePinForm(feature) {
  const [at, value] = [valueField(feature, "Place to pin"), input("Value to pin it at", { class: "short" })];
  const read = () => pinEdit(feature, valueFrom(feature, textIn(at)), numberIn(value));
  return editForm(read, `Hold the ${feature.valueName} at`, at, "to", value, submitter("Pin"));
}

/** @param {Feature} feature */
function favourForm(feature) {
  const ends = [valueField(feature, "Favour from"), valueField(feature, "Favour up to")];
  const read = () => {
    const [lower, upper] = ends.map((field) => (field.value.trim() ? valueFrom(feature, field.value) : null));
    if (lower === null && upper === null) throw new Mistyped("Give at least one end of the range to favour.");
    return { edit: "Favour", feature: feature.name, lower, upper };
  };
  return editForm(read, "No value from", ends[0], "to", ends[1], "scores worse than any other", submitter("Favour"));
}

/** @param {string | null} feature */
function stepForm(feature) {
  const most = input("Largest step", { class: "short" });
  const read = () => ({ edit: "MaxStep", feature, value: numberIn(most, 0) });
  return editForm(read, "Neighbouring bands differ by at most", most, submitter("Limit steps"));
}

/** @param {string | null} feature */
function shareForm(feature) {
  const ofRows = input("Least share of the rows", { class: "short", placeholder: "0.05" });
  const ofEvents = input("Least share of the events", { class: "short", placeholder: "0" });
  const read = () => {
    const [rows, events] = [ofRows, ofEvents].map((field) => (field.value.trim() ? numberIn(field, 0) : 0));
    if (!rows && !events) throw new Mistyped("Give a least share of the rows or of the events, such as 0.05 for 5%.");
    return { edit: "MinShare", feature, rows, events };
  };
  const words = ["Each line has at least", ofRows, "of the rows and", ofEvents, "of the events"];
  return editForm(read, ...words, submitter("Limit shares"));
}

function collarForm() {
  const ends = [input("Collar from", { class: "short" }), input("Collar up to", { class: "short" })];
  const read = () => {
    const [low, high] = ends.map((field) => (field.value.trim() ? numberIn(field) : null));
    if (low === null && high === null) throw new Mistyped("Give at least one end of the collar.");
    return { edit: "Collar", low, high };
  };
  return editForm(read, "Each row's base and lines come to", ends[0], "to", ends[1], submitter("Collar"));
}

/** For one feature, or for null all. @param {Feature | null} feature @param {Limit[]} limits */
export function limitForms(feature, limits) {
  const [name, hasOrder] = [feature?.name ?? null, feature?.kind !== "category"];
  const held = limits.map(({ text, lift }) =>
    html(
      "li",
      {},
      text,
      " ",
      button("Lift", () => change(lift), { "aria-label": `Lift: ${text}`, class: "quiet" }),
    ),
  );
  return [
    held.length > 0 && html("section", {}, html("h3", {}, "Held through every refit"), html("ul", {}, ...held)),
    folded(
      feature ? "More edits" : "Limits on every feature",
      !!feature?.ranges && cutListForm(feature),
      !!feature?.cuts.some((cut) => cut.isKnot) && slopePinForm(feature),
      feature && hasOrder && feature.label === null && favourForm(feature),
      hasOrder && stepForm(name),
      shareForm(name),
      !feature && collarForm(),
    ),
  ];
}
