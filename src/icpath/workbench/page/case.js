// One case, picked from the rows or typed over: its score and its reasons.

import { button, form, html, input, note, section, show, submitter } from "./dom.js";
import { predictionChoice } from "./feature.js";
import { withProgress } from "./notices.js";
import { look, place, prediction, state } from "./store.js";

/** @param {Case} found @param {() => unknown} update */
function fields(found, update) {
  const rows = found.fields.map(({ name, text, value, options }, at) => {
    const retype = () => {
      place.typed = { ...place.typed, [name]: field.value };
      field.classList.add("typed");
      update();
    };
    const field = input(text, {
      value,
      placeholder: "missing",
      list: options.length > 0 && `levels-${at}`,
      class: Object.hasOwn(place.typed, name) && "typed",
      change: retype,
    });
    const choices = html("datalist", { id: `levels-${at}` }, ...options.map((option) => new Option(option)));
    return html("label", {}, html("span", { title: text }, text), field, choices);
  });
  return html("div", { class: "fields" }, ...rows);
}

/** @param {boolean} hasCutoff Whether a cut-off is shown above it, with the choice of a prediction. */
export async function casePanel(hasCutoff) {
  const panel = html("section", { id: "case", class: "part" });
  const results = html("div", { "aria-live": "polite" });
  const madeUp = html("div");
  let asked = 0;

  /** The fields are left alone, since the user may be typing in the next one by now. */
  const update = async () => {
    const own = ++asked;
    const question = { number: place.row, typed: place.typed, prediction: prediction(), cutoff: place.cutoff };
    const answer = await withProgress("Scoring", () => look("case", question));
    if (own !== asked) return null;
    if ("refusal" in answer) {
      show(results, html("p", { class: "caution" }, answer.refusal));
      show(madeUp);
      return null;
    }
    const { result, reasons, parts } = answer.result;
    const warnings = answer.warnings.map((text) => html("p", { class: "caution" }, text));
    show(results, ...warnings, section(result), section(reasons));
    show(madeUp, section(parts));
    return answer.result;
  };

  /** @param {Case | null} found */
  const draw = (found) => {
    const number = input("Case", { type: "number", min: 1, max: found?.count, required: true, class: "short" });
    number.value = String(place.row);
    const count = found && html("span", { class: "note" }, `of ${found.count.toLocaleString("en")} ${found.rowsName}`);
    const next = button("Next", () => pick((place.row % (found?.count ?? 1)) + 1));
    const picker = form(() => pick(number.valueAsNumber), number, count, submitter("Show"), next);
    show(
      panel,
      html("div", { class: "row heading" }, html("h2", {}, "A case"), !hasCutoff && predictionChoice(), picker),
      html(
        "div",
        { class: "halves" },
        html("div", {}, found && fields(found, update), note("Type over any value. An empty one is missing."), madeUp),
        results,
      ),
    );
  };

  /** @param {number} row */
  const pick = async (row) => {
    Object.assign(place, { row, typed: {} });
    draw(await update());
    panel.scrollIntoView({ block: "nearest" });
  };

  const unused = state.unused.map((each) => each.name);
  // A value typed for a feature that has since been dropped has no field in which it could be seen.
  place.typed = Object.fromEntries(Object.entries(place.typed).filter(([name]) => !unused.includes(name)));
  draw(await update());
  return { panel, update, pick };
}
