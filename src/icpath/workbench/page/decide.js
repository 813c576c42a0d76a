// What the model would do: at a cut-off, to one case, and beside the starting model.

import { casePanel } from "./case.js";
import { button, editable, folded, html, input, note, section, show, svg } from "./dom.js";
import { predictionChoice } from "./feature.js";
import { notify, withProgress } from "./notices.js";
import { room, upright } from "./scales.js";
import { look, place, prediction, state, typedNumber } from "./store.js";

/** The event rate among the accepted, against their share. @param {Cutoff} found */
function tradeChart({ curves, chosen, lowerName, rateName, isShare }) {
  const [width, height] = [room() > 700 ? room() * 0.5 - 16 : room(), Math.max(170, 0.22 * innerHeight)];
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
      svg("text", { x: x(mark / 100), y: box.bottom + 16, "text-anchor": "middle" }, `${mark}%`),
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

/** @param {Cutoff} found @param {(row: number) => unknown} pick */
function consequences(found, pick) {
  const figures = found.figures.map(({ name, now, start }) =>
    html("div", {}, html("b", {}, now || "–"), html("span", {}, name), note(`${start || "–"} at the start`)),
  );
  const movers = found.movers.map((row) => button(String(row), () => pick(row), { class: "quiet" }));
  return [
    note(found.rule),
    html("div", { class: "halves" }, html("div", { id: "figures" }, ...figures), tradeChart(found)),
    state.position > 0 && section(found.sides),
    movers.length > 0 && note("Cases that change sides: ", ...movers),
    found.table && folded("All cut-offs", section(found.table)),
  ];
}

/** @param {Cutoff} first @param {Awaited<ReturnType<typeof casePanel>>} cases */
function cutoffPanel(first, cases) {
  const [min, max] = first.range;
  const step = first.unit === "points" ? 1 : 0.01;
  const results = html("div", { id: "consequences" }, ...consequences(first, cases.pick));
  const exact = html("span");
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
      if ("refusal" in answer || !answer.result) break;
      shown = cutoff;
      show(results, ...consequences(answer.result, cases.pick));
      drawExact();
      await cases.update();
    }
    isAsking = false;
  };
  /** @param {string} text */
  const typedCutoff = (text) => {
    const cutoff = typedNumber(text);
    if (typeof cutoff !== "number") return notify("refusal", [`The cut-off must be a number, not "${text}".`]);
    [place.cutoff, slider.value] = [cutoff, String(cutoff)];
    return follow();
  };
  const slide = () => {
    place.cutoff = slider.valueAsNumber;
    follow();
  };
  const slider = input("Move the cut-off", { type: "range", min, max, step, value: first.cutoff, input: slide });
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
