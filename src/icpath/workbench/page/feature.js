// One column: its chart, its cuts and its lines.

import { chart } from "./chart.js";
import { button, editable, form, html, input, note, select, submitter } from "./dom.js";
import { addCut, moveCut, removeCut } from "./handles.js";
import { limitForms, valueField } from "./limits.js";
import { linesTable, regroupForm } from "./lines.js";
import { change, look, place, prediction, state, typedNumber, visit } from "./store.js";

/** Among classes or horizons, which is shown. */
export function predictionChoice() {
  if (state.predictions.length < 2) return null;
  const menu = select("Prediction to show", state.predictions, prediction());
  menu.addEventListener("change", () => visit({ prediction: menu.selectedIndex }));
  return html("label", { class: "choice" }, "Show ", menu);
}

/** @param {Feature} feature */
function usedControls(feature) {
  const menu = select("Direction", feature.directions, feature.directions.indexOf(feature.direction));
  const set = () => change({ edit: "SetDirection", feature: feature.name, direction: menu.value });
  return [
    form(set, menu, submitter("Set direction")),
    button("Drop", () => change({ edit: "DropFeature", feature: feature.name })),
  ];
}

/** @param {Feature} feature */
function addForm(feature) {
  const direction = select("Direction", ["as in the fit", ...feature.directions]);
  const shape = select("Form", ["as in the fit", "steps", "slopes", "levels"]);
  const most = input("Most terms", { value: 4, class: "short" });
  const isNumber = feature.edges.length > 0;
  shape.options[2]?.toggleAttribute("disabled", !feature.canSlope || !feature.isSearched);
  shape.options[1]?.toggleAttribute("disabled", !feature.isSearched);
  shape.options[3]?.toggleAttribute("disabled", feature.kind === "date");
  const add = () =>
    change({
      edit: "AddFeature",
      feature: feature.name,
      ...(direction.selectedIndex ? { direction: direction.value } : {}),
      ...{ steps: { slopes: false }, slopes: { slopes: true }, levels: { categorical: true } }[shape.value],
      ...(feature.isSearched ? { max_rules: typedNumber(most.value) } : {}),
    });
  return form(
    add,
    html("label", {}, "Direction ", direction),
    isNumber && html("label", {}, "Form ", shape),
    feature.isSearched && html("label", {}, "Up to ", most, ` ${state.budget.noun}s`),
    submitter("Add to the model", { class: "primary" }),
  );
}

/** @param {Feature} feature */
function cutControls(feature) {
  if (!feature.edges.length && !feature.stops.length) return null;
  /** @param {string} text */
  const typed = (text) =>
    feature.stops.find((stop) => stop.text === text.trim())?.value ??
    (feature.kind === "number" ? typedNumber(text) : text.trim());
  const chips = feature.cuts.map((cut, at) => {
    const noun = cut.isKnot ? "knot" : "cut";
    const attributes = { size: Math.max(cut.text.length, 3), "data-key": `cut ${at}` };
    return html(
      "span",
      { class: `chip ${noun}` },
      editable(`Move the ${noun} at ${cut.text}`, cut.text, (text) => moveCut(feature, cut, typed(text)), attributes),
      button("×", () => removeCut(feature, cut), { "aria-label": `Remove the ${noun} at ${cut.text}`, class: "quiet" }),
    );
  });
  const { field, read } = valueField(feature, "New cut", {
    placeholder: feature.kind === "date" ? "2020-12-31" : "at",
  });
  const hasKnots = feature.cuts.some((cut) => cut.isKnot);
  const adding = hasKnots
    ? [submitter("Add knot"), button("Add cut", () => addCut(feature, read(), false))]
    : [submitter("Add cut")];
  return html(
    "div",
    { class: "row cuts" },
    html("h3", {}, hasKnots ? "Knots and cuts" : feature.kind === "ordered" ? "Cuts after" : "Cuts"),
    ...chips,
    form(() => addCut(feature, read(), hasKnots), field, ...adding),
  );
}

/** @returns {Promise<Child[]>} */
export async function featureView() {
  if (place.column === null) return [note("The rows have no column that could be a feature.")];
  const answer = await look("feature", { name: place.column, prediction: prediction() });
  if ("refusal" in answer) return [html("h2", {}, place.column), note(answer.refusal)];
  const feature = answer.result;
  const heading = html("div", { class: "row heading" }, html("h2", {}, feature.text), predictionChoice());
  if (!feature.isUsed) {
    const how = note("Not in the model. Where the observed differs from the whole model, it has something to add.");
    return [heading, how, chart(feature), html("section", {}, addForm(feature)), cutControls(feature)];
  }
  heading.append(...usedControls(feature));
  return [
    heading,
    chart(feature),
    cutControls(feature),
    linesTable(feature),
    feature.kind === "category" && regroupForm(feature),
    note(feature.meaning, feature.lines.some((line) => line.text.endsWith(" *")) && " * Also takes unseen values."),
    ...limitForms(feature, feature.limits),
  ];
}
