// The rarer edits: exact lists of cuts, pins on slopes, and limits on lines.

import { button, folded, form, html, input, select, submitter } from "./dom.js";
import { change, typedNumber } from "./store.js";

/**
 * A control for one of a feature's values. Left empty, it reads as null.
 * @param {Feature} feature @param {string} label @param {Record<string, string>} attributes
 * @returns {{field: HTMLElement, read: () => Value}}
 */
export function valueField(feature, label, attributes = {}) {
  if (feature.kind === "ordered") {
    const field = select(label, ["", ...feature.stops.map((stop) => stop.text)]);
    return { field, read: () => feature.stops[field.selectedIndex - 1]?.value ?? null };
  }
  const field = input(label, { class: feature.kind === "date" ? "date" : "short", ...attributes });
  const read = () => (feature.kind === "date" ? field.value.trim() : typedNumber(field.value));
  return { field, read: () => (field.value.trim() ? read() : null) };
}

/** @param {Feature} feature @param {Value} at @param {Value} value */
export function pin(feature, at, value) {
  const label = feature.label === null ? {} : { label: feature.label };
  return change({ edit: "Pin", feature: feature.name, at, value, ...label });
}

/** @param {Feature} feature */
function cutListForm(feature) {
  const cuts = input("All cuts", { value: feature.cuts.map((cut) => cut.value).join("; "), class: "long" });
  const slopes = html("input", { type: "checkbox", checked: feature.cuts.some((cut) => cut.isKnot) });
  const set = () => {
    const texts = cuts.value.split(/;|,\s/).filter((text) => text.trim());
    const values = texts.map((text) => (feature.kind === "date" ? text.trim() : typedNumber(text)));
    return change({ edit: "SetCuts", feature: feature.name, cuts: values, slopes: slopes.checked });
  };
  const asKnots = feature.canSlope && html("label", {}, slopes, " as knots of a slope");
  return form(set, "Cut at exactly", cuts, asKnots, submitter("Set cuts"));
}

/** @param {Feature} feature */
function slopePinForm(feature) {
  const at = valueField(feature, "Place to pin", { required: "" });
  const value = input("Value to pin it at", { class: "short", required: true });
  const set = () => pin(feature, at.read(), typedNumber(value.value));
  return form(set, `Hold the ${feature.valueName} at`, at.field, "to", value, submitter("Pin"));
}

/** @param {Feature} feature */
function favourForm(feature) {
  const [lower, upper] = [valueField(feature, "Favour from"), valueField(feature, "Favour up to")];
  const set = () => change({ edit: "Favour", feature: feature.name, lower: lower.read(), upper: upper.read() });
  return form(set, "No value from", lower.field, "to", upper.field, "scores worse than any other", submitter("Favour"));
}

/** @param {string | null} feature */
function stepForm(feature) {
  const most = input("Largest step", { class: "short", required: true });
  const set = () => change({ edit: "MaxStep", feature, value: typedNumber(most.value) });
  return form(set, "Neighbouring bands differ by at most", most, submitter("Limit steps"));
}

/** @param {string | null} feature */
function shareForm(feature) {
  const rows = input("Least share of the rows", { class: "short", placeholder: "0.05" });
  const events = input("Least share of the events", { class: "short", placeholder: "0" });
  const set = () =>
    change({ edit: "MinShare", feature, rows: typedNumber(rows.value) || 0, events: typedNumber(events.value) || 0 });
  return form(
    set,
    "Each line has at least",
    rows,
    "of the rows and",
    events,
    "of the events",
    submitter("Limit shares"),
  );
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
      !!feature?.edges.length && cutListForm(feature),
      !!feature?.cuts.some((cut) => cut.isKnot) && slopePinForm(feature),
      feature && hasOrder && feature.label === null && favourForm(feature),
      hasOrder && stepForm(name),
      shareForm(name),
    ),
  ];
}
