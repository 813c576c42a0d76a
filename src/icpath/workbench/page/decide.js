// What the model would do: at a cut-off, to one case, and beside the starting model.

import { casePanel } from "./case.js";
import { button, counted, folded, html, note, section, show, svg } from "./dom.js";
import { draftsIn, forget } from "./drafts.js";
import { predictionChoice } from "./feature.js";
import { editable, input, numberIn } from "./fields.js";
import { notify, withProgress } from "./notices.js";
import { room, upright } from "./scales.js";
import { look, place, prediction, state } from "./store.js";

const CASES_AT_ONCE = 500;

/** The event rate among the accepted, against their share. @param {Cutoff} found */
function tradeChart({ curves, chosen, lowerName, rateName, isShare }) {
  const [width, height] = [room() > 640 ? room() * 0.5 - 18 : room(), Math.max(170, 0.22 * innerHeight)];
  const box = { left: 44, right: width - 18, top: 24, bottom: height - 38 };
  const { y, grid } = upright([isShare ? 0 : null, chosen[1], ...curves.flat().map(([, rate]) => rate)], box, isShare);
  /** @param {number} share */
  const x = (share) => box.left + share * (box.right - box.left);
  /** @param {string} kind @param {[number, number][]} points */
  const curve = (kind, points) =>
    svg("polyline", { class: kind, points: points.map(([a, b]) => [x(a), y(b)]).join(" ") });
  return svg(
    "svg",
    { class: "chart", width, height, role: "img", "aria-label": `The ${rateName} against the share ${lowerName}` },
    svg("text", { class: "title", y: 12 }, `${rateName} among those ${lowerName}`),
    grid,
    ...[0, 25, 50, 75, 100].map((mark) =>
      svg("text", { class: "mark", x: x(mark / 100), y: box.bottom + 16, "text-anchor": "middle" }, `${mark}%`),
    ),
    svg(
      "text",
      { x: x(0.5), y: height - 4, "text-anchor": "middle" },
      `${lowerName}${state.position ? "; dashed at the start" : ""}`,
    ),
    curve("before", curves[0]),
    curve("effect", curves[1]),
    chosen[1] !== null && svg("circle", { class: "chosen", cx: x(chosen[0]), cy: y(chosen[1]), r: 5.5 }),
  );
}

/** All of them, though very many come in batches. @param {Movers} movers @param {(row: number) => unknown} pick */
function moverList({ side, rows }, pick) {
  if (!rows.length) return null;
  let count = 0;
  const extend = () => {
    const batch = rows.slice(count, count + CASES_AT_ONCE);
    more.before(...batch.map((row) => button(String(row), () => pick(row), { class: "quiet" })));
    count += batch.length;
    more.hidden = count === rows.length;
  };
  const more = button("More", extend);
  const list = html("div", { class: "movers" }, more);
  extend();
  return html("section", {}, note(`${counted(rows.length, "case")} now ${side}, by their rows in the file:`), list);
}

/** @param {Cutoff} found @param {(row: number) => unknown} pick */
function consequences(found, pick) {
  const figures = found.figures.map(({ name, now, start }) =>
    html("div", {}, html("b", {}, now || "–"), html("span", {}, name), note(`${start || "–"} at the start`)),
  );
  return [
    note(found.rule),
    html("div", { class: "halves" }, html("div", { id: "figures" }, ...figures), tradeChart(found)),
    state.position > 0 && section(found.sides),
    ...found.movers.map((movers) => moverList(movers, pick)),
    found.table && folded("All cut-offs", section(found.table)),
  ];
}

/** @param {Cutoff} first @param {Awaited<ReturnType<typeof casePanel>>} cases */
function cutoffPanel(first, cases) {
  const [min, max] = first.range;
  const step = first.unit === "points" ? 1 : 0.01;
  const results = html("div", { id: "consequences" }, ...consequences(first, cases.pick));
  const exact = html("span", { "data-quiet": true });
  let [isAsking, shown] = [false, first.cutoff];

  const drawExact = () => show(exact, editable("Cut-off", String(shown), typedCutoff, { class: "short" }));
  /** While one answer is awaited the slider may move on, and only its last place is asked for next. */
  const follow = async () => {
    if (isAsking) return;
    isAsking = true;
    while (place.cutoff !== null && place.cutoff !== shown) {
      const cutoff = place.cutoff;
      const answer = await withProgress("Counting", () => look("cutoff", { cutoff, prediction: prediction() }));
      if ("refusal" in answer && !answer.isStale) notify("refusal", [answer.refusal]);
      if ("refusal" in answer || !answer.result) {
        [place.cutoff, slider.value] = [shown, String(shown)];
        break;
      }
      shown = cutoff;
      show(results, ...consequences(answer.result, cases.pick));
      drawExact();
      await cases.update();
    }
    isAsking = false;
  };
  /** @param {HTMLInputElement} field */
  const typedCutoff = async (field) => {
    const [used, cutoff] = [draftsIn(field), numberIn(field)];
    [place.cutoff, slider.value] = [cutoff, String(cutoff)];
    await follow();
    if (shown === cutoff) forget(used);
  };
  const slide = () => {
    place.cutoff = slider.valueAsNumber;
    forget(draftsIn(exact));
    follow();
  };
  const slider = input("Move the cut-off", { type: "range", min, max, step, value: first.cutoff, input: slide });
  slider.dataset.scope = "";
  drawExact();
  return [
    html("div", { class: "row heading" }, html("h2", {}, "Cut-off"), slider, exact, first.unit, predictionChoice()),
    results,
  ];
}

/** It takes a bootstrap, so it is filled in once the rest is shown. */
function comparisonPanel() {
  const content = html("div", {}, html("p", { class: "note working" }, "Comparing…"));
  const revision = state.revision;
  setTimeout(async () => {
    if (!content.isConnected) return;
    const answer = await look("comparison", { revision });
    show(content, ...("refusal" in answer ? [note(answer.refusal)] : answer.result.map(section)));
  }, 250);
  const which = note("The first is the starting model, and the second is this one.");
  return html(
    "section",
    { id: "comparison", class: "part" },
    html("h2", {}, "Beside the starting model"),
    which,
    content,
  );
}

/** @returns {Promise<Child[]>} */
export async function decideView() {
  const answer = await look("cutoff", { cutoff: place.cutoff, prediction: prediction() });
  if ("refusal" in answer) return [note(answer.refusal)];
  place.cutoff = answer.result?.cutoff ?? null;
  const cases = await casePanel(answer.result !== null);
  return [
    ...(answer.result ? cutoffPanel(answer.result, cases) : []),
    cases.panel,
    state.position > 0 && comparisonPanel(),
  ];
}
