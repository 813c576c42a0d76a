// One column: its chart, its cuts and its lines.

import { chart } from "./chart.js";
import { breakable, button, html, note } from "./dom.js";
import { draftsIn, forget } from "./drafts.js";
import { attempt, countIn, editable, form, input, numberIn, select, submitter, textIn, valueFrom } from "./fields.js";
import { addCut, moveCut, removeCut } from "./handles.js";
import { limitForms, valueField } from "./limits.js";
import { linesTable, regroupForm } from "./lines.js";
import { addToRefusal, withProgress } from "./notices.js";
import { change, editForm, look, place, prediction, showHorizon, state, visit } from "./store.js";

const EXCLUDED =
  "Excluded: the fit was not given this column, as after --drop. Add it only if it may be used, and is known before the outcome.";

/** Among classes or horizons, which is shown. */
export function predictionChoice() {
  if (state.predictions.length < 2 && !state.horizons.length) return null;
  const menu = select("Prediction to show", state.predictions, prediction());
  menu.dataset.scope = "";
  menu.addEventListener("change", () => visit({ prediction: menu.selectedIndex }));
  const field = input("New horizon", { class: "short", placeholder: "time", "data-scope": "Show", "data-quiet": true });
  const add = async () => {
    const [used, horizon] = [draftsIn(field), numberIn(field, 0)];
    if (await withProgress("Loading", () => showHorizon(horizon))) forget(used);
  };
  const other = state.horizons.length > 0 && form(add, html("label", {}, "or by ", field), submitter("Go"));
  return html("div", { class: "row choice" }, html("label", {}, "Show ", menu), other);
}

/** The menu goes back to the model's own direction if another is refused. @param {Feature} feature */
function directionForm(feature) {
  const words = Object.keys(feature.directions);
  const menu = select("Direction", words, words.indexOf(feature.direction), Object.values(feature.directions));
  menu.classList.add("direction");
  const set = async () => {
    const used = draftsIn(menu);
    const refused = `“${feature.directions[menu.value]}” was refused, so it is still ${feature.direction}.`;
    const isDone = await change({ edit: "SetDirection", feature: feature.name, direction: menu.value });
    if (!isDone) addToRefusal(refused);
    forget(used);
  };
  const truth = html("span", { id: "direction", class: "note" }, feature.directionNote);
  return html("section", {}, form(set, menu, submitter("Set direction"), truth));
}

/** @param {Feature} feature */
function addForm(feature) {
  const [words, texts] = [Object.keys(feature.directions), Object.values(feature.directions)];
  const direction = select("Direction", ["", ...words], 0, ["as in the fit", ...texts]);
  const shape = select("Form", ["as in the fit", "steps", "slopes", "levels"]);
  const most = input(`Most ${state.budget.noun}s`, { value: 4, class: "short" });
  shape.options[2]?.toggleAttribute("disabled", !feature.canSlope || !feature.isSearched);
  shape.options[1]?.toggleAttribute("disabled", !feature.isSearched);
  shape.options[3]?.toggleAttribute("disabled", feature.kind === "date");
  const read = () => ({
    edit: "AddFeature",
    feature: feature.name,
    ...(direction.value ? { direction: direction.value } : {}),
    ...{ steps: { slopes: false }, slopes: { slopes: true }, levels: { categorical: true } }[shape.value],
    ...(feature.isSearched ? { max_rules: countIn(most, 1) } : {}),
  });
  return editForm(
    read,
    html("label", {}, "Direction ", direction),
    feature.ranges > 0 && html("label", {}, "Form ", shape),
    feature.isSearched && html("label", {}, "Up to ", most, ` ${state.budget.noun}s`),
    submitter("Add to the model", { class: "primary" }),
  );
}

/** @param {Feature} feature @param {Cut} cut @param {number} at */
function cutChip(feature, cut, at) {
  const noun = cut.isKnot ? "knot" : "cut";
  /** @param {HTMLInputElement} field */
  const move = (field) => field.value !== cut.text && moveCut(feature, cut, valueFrom(feature, textIn(field)), field);
  const attributes = { size: Math.max(cut.text.length, 3), "data-key": `cut ${at}` };
  return html(
    "span",
    { class: `chip ${noun}` },
    editable(`Move the ${noun} at ${cut.text}`, cut.text, move, attributes),
    button("×", () => removeCut(feature, cut), { "aria-label": `Remove the ${noun} at ${cut.text}`, class: "quiet" }),
  );
}

/** @param {Feature} feature */
function cutControls(feature) {
  if (!feature.stops.length) return null;
  const field = valueField(feature, "New cut", "at");
  /** @param {boolean} isKnot */
  const add = (isKnot) => addCut(feature, valueFrom(feature, textIn(field)), isKnot, field);
  const hasKnots = feature.cuts.some((cut) => cut.isKnot);
  const adding = hasKnots
    ? [submitter("Add knot"), button("Add cut", () => attempt(() => add(false)))]
    : [submitter("Add cut")];
  const title = feature.kind === "ordered" ? "Cuts after" : "Cuts";
  return html(
    "div",
    { class: "row cuts" },
    html("h3", {}, hasKnots ? "Knots and cuts" : title),
    ...feature.cuts.map((cut, at) => cutChip(feature, cut, at)),
    form(() => add(hasKnots), field, ...adding),
  );
}

/** @returns {Promise<Child[]>} */
export async function featureView() {
  if (place.column === null) return [note("The rows have no column that could be a feature.")];
  const answer = await look("feature", { name: place.column, prediction: prediction() });
  if ("refusal" in answer) return [html("h2", {}, place.column), note(answer.refusal)];
  const feature = answer.result;
  const heading = html("div", { class: "row heading" }, html("h2", {}, ...breakable(feature.text)), predictionChoice());
  if (!feature.isUsed) {
    const how = state.excluded.some((each) => each.name === feature.name)
      ? html("p", { class: "caution" }, EXCLUDED)
      : note("Not in the model. Where the observed differs from the whole model, it has something to add.");
    return [heading, how, chart(feature), html("section", {}, addForm(feature)), cutControls(feature)];
  }
  heading.append(button("Drop", () => change({ edit: "DropFeature", feature: feature.name })));
  return [
    heading,
    chart(feature),
    cutControls(feature),
    linesTable(feature),
    feature.levels.length > 0 && regroupForm(feature),
    note(
      feature.meaning,
      " Ranges are 95% intervals.",
      "held out" in feature.outcomes && " The last column is actual / expected on the held-out rows.",
      feature.lines.some((line) => line.text.endsWith(" *")) && " * Also takes unseen values.",
    ),
    directionForm(feature),
    ...limitForms(feature, feature.limits),
  ];
}
