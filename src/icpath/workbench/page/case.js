// One case, picked from the file or typed over: its score and its reasons.

import { breakable, button, html, note, section, show } from "./dom.js";
import { allDrafts, draftsIn, forget } from "./drafts.js";
import { predictionChoice } from "./feature.js";
import { countIn, form, input, submitter } from "./fields.js";
import { withProgress } from "./notices.js";
import { look, place, prediction } from "./store.js";

const SCOPE = "The case in row ";

/** What is typed over a row stays with it while others are shown. @param {number} row */
const typedOver = (row) => allDrafts().filter((draft) => draft.scope === SCOPE + row);

/** @param {Case} found @param {() => unknown} update */
function fields(found, update) {
  /** @param {KeyboardEvent} event */
  const keydown = (event) => event.key === "Enter" && update();
  const rows = found.fields.map(({ name, text, value, options, isFormer }, at) => {
    const list = options.length > 0 && `levels-${at}`;
    const field = input(text, { value, placeholder: "missing", list, "data-name": name, keydown, blur: update });
    const choices = html("datalist", { id: `levels-${at}` }, ...options.map((option) => new Option(option)));
    const remark = isFormer && html("span", { class: "note" }, " (at the start only)");
    const isWide = [value, ...options].some((each) => each.length > 14);
    return html("label", { class: isWide && "wide" }, html("span", {}, ...breakable(text), remark), field, choices);
  });
  return html("div", { class: "fields", "data-scope": SCOPE + place.row }, ...rows);
}

/** @param {boolean} hasCutoff Whether a cut-off is shown above it, with the choice of a prediction. */
export async function casePanel(hasCutoff) {
  const panel = html("section", { id: "case", class: "part", "data-quiet": true });
  const [results, madeUp] = [html("div", { "aria-live": "polite" }), html("div")];
  let asked = 0;

  /** The fields are left alone, since the user may be typing in the next one by now. */
  const update = async () => {
    const own = ++asked;
    const typed = Object.fromEntries(typedOver(place.row).map(({ name, text }) => [name, text]));
    const question = { number: place.row, typed, prediction: prediction(), cutoff: place.cutoff };
    const answer = await withProgress("Scoring", () => look("case", question));
    const found = "refusal" in answer ? null : answer.result;
    if (own !== asked) return found;
    const problems = "refusal" in answer ? [answer.refusal] : answer.warnings;
    const [score, reasons, parts] = found?.sections.map(section) ?? [];
    show(results, ...problems.map((text) => html("p", { class: "caution" }, text)), score, reasons);
    show(madeUp, parts);
    return found;
  };

  const reset = () => {
    forget(typedOver(place.row));
    return update();
  };

  const otherCases = () => {
    const scopes = new Set(allDrafts().map((draft) => draft.scope));
    const rows = [...scopes]
      .filter((scope) => scope.startsWith(SCOPE))
      .map((scope) => Number(scope.slice(SCOPE.length)));
    const others = rows.filter((row) => row !== place.row);
    const buttons = others.map((row) => button(`case ${row}`, () => pick(row), { class: "quiet" }));
    return others.length > 0 && note("What you typed is kept with ", ...buttons);
  };

  /** @param {Case | null} found */
  const draw = (found) => {
    const number = input("Case", { value: place.row, class: "short" });
    const count = found && html("span", { class: "note" }, `of ${found.count.toLocaleString("en")} in ${found.file}`);
    const next = button("Next", () => pick((place.row % (found?.count ?? 1)) + 1), { "data-repeats": true });
    const picker = form(() => pick(countIn(number, 1, found?.count)), number, count, submitter("Show"), next);
    const how = note("Type over any value. An empty one is missing. ", button("Reset", reset, { class: "quiet" }));
    show(
      panel,
      html("div", { class: "row heading" }, html("h2", {}, "A case"), !hasCutoff && predictionChoice(), picker),
      html(
        "div",
        { class: "halves" },
        html("div", {}, found && fields(found, update), how, otherCases(), madeUp),
        results,
      ),
    );
  };

  /** @param {number} row */
  const pick = async (row) => {
    const used = draftsIn(panel).filter((draft) => !draft.scope.startsWith(SCOPE) && draft.name === "Case");
    place.row = row;
    const found = await update();
    if (place.row !== row) return;
    draw(found);
    forget(used);
    panel.scrollIntoView({ block: "nearest" });
  };

  draw(await update());
  return { panel, update, pick };
}
