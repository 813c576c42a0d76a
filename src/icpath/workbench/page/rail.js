// Beside every view: the fit, the budget, and what the last change moved.

import { byId, html, lineText, note, section, show } from "./dom.js";
import { prediction, state } from "./store.js";

const MOST_MOVES = 8;

function budget() {
  const { used, most, noun } = state.budget;
  const text = most === null ? `${used} ${noun}${used === 1 ? "" : "s"}, with no limit` : `${used} of ${most} ${noun}s`;
  const bar = html("i");
  bar.style.width = `${most ? (100 * used) / most : 0}%`;
  const heading = html("h3", {}, "Budget", html("span", {}, text));
  return html("section", { id: "budget" }, heading, most !== null && html("span", { class: "bar" }, bar));
}

function lastChange() {
  const step = state.steps[state.position - 1];
  if (!step) return [html("h3", {}, "Last change"), note("None yet. Drag a cut, or type over a value.")];
  const rows = state.moved
    .slice(0, MOST_MOVES)
    .map(({ feature, line, before, after }) =>
      html(
        "tr",
        {},
        html("td", { class: "text" }, lineText(line, feature ?? "")),
        html("td", { class: "note" }, before),
        html("td", {}, after),
      ),
    );
  const headings = html(
    "tr",
    {},
    html("th", { class: "text" }, "what moved"),
    html("th", {}, "was"),
    html("th", {}, "now"),
  );
  const others = state.moved.length - rows.length;
  return [
    html("h3", {}, "Last change"),
    ...step.texts.map((text) => html("p", {}, text)),
    rows.length ? html("table", {}, html("thead", {}, headings), html("tbody", {}, ...rows)) : note("No line moved."),
    others > 0 && note(`${others} more moved by no more than these.`),
  ];
}

export function drawRail() {
  const caution = state.caution && html("p", { class: "caution" }, state.caution);
  const rows = state.fit.rows.filter((_, place) => (state.fitOf[place] ?? prediction()) === prediction());
  const fit = section({ ...state.fit, rows });
  if (caution) fit.append(caution);
  show(byId("fit"), fit, budget());
  show(byId("last"), ...lastChange());
}
