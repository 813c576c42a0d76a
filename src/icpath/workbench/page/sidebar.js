// The model's features by importance, and the other columns by what they would add.

import { breakable, byId, html, inputById, note, show } from "./dom.js";
import { place, state, visit } from "./store.js";

/** Those of the last ranking, and the model that they are for. */
export const ranking = { gains: /** @type {Gain[]} */ ([]), revision: -1 };
export const rankingProgress = html("span", { id: "ranking" });

/** @param {Column} column @param {Child} figure */
function entry(column, figure) {
  const isChosen = column.name === place.column;
  const attributes = {
    type: "button",
    title: column.text,
    tabindex: isChosen ? 0 : -1,
    "data-key": `column ${column.name}`,
    "aria-current": isChosen && place.view === "Features" && "true",
    click: () => visit({ view: "Features", column: column.name }),
  };
  return html("button", attributes, html("span", { class: "name" }, ...breakable(column.text)), figure);
}

/** @param {Column} column */
function importance(column) {
  const bar = html("i");
  bar.style.width = `${Math.max(100 * (column.size ?? 0), 2)}%`;
  return html("span", { class: "bar", "aria-hidden": "true" }, bar);
}

export function drawSidebar() {
  const wanted = inputById("filter").value.toLowerCase();
  /** @param {Column} column */
  const matches = (column) => column.text.toLowerCase().includes(wanted);
  const ranks = new Map(ranking.gains.map((each, rank) => [each.name, rank]));
  const unused = state.unused.filter(matches).sort((a, b) => (ranks.get(a.name) ?? -1) - (ranks.get(b.name) ?? -1));
  /** @param {Column} column */
  const gain = (column) => {
    const found = ranking.revision === state.revision ? ranking.gains[ranks.get(column.name) ?? -1] : undefined;
    return html("span", { class: found?.gain ? "gain" : "note" }, found ? found.gain || "–" : "");
  };
  show(
    byId("columns"),
    html("h3", {}, "In the model", html("span", {}, "importance")),
    ...state.features.filter(matches).map((column) => entry(column, importance(column))),
    !state.features.length && note("No feature yet."),
    state.unused.length > 0 && html("h3", {}, "Not used", rankingProgress),
    ...unused.map((column) => entry(column, gain(column))),
    state.unused.length > 0 && note("About how much of the loss each would remove. A dash is no more than chance."),
    state.excluded.length > 0 && html("h3", {}, "Excluded", html("span", {}, "from the fit")),
    ...state.excluded.filter(matches).map((column) => entry(column, null)),
  );
  if (!byId("columns").querySelector("[tabindex='0']")) {
    byId("columns").querySelector("button")?.setAttribute("tabindex", "0");
  }
}

// The list is one stop for Tab, however long it is, and the arrows move within it.
byId("sidebar").addEventListener("keydown", (event) => {
  const entries = [...byId("columns").querySelectorAll("button")];
  const at = entries.indexOf(/** @type {HTMLButtonElement} */ (event.target));
  const moves = {
    ArrowDown: at + 1,
    ArrowUp: at - 1,
    ...(at < 0 ? { Enter: 0 } : { Home: 0, End: entries.length - 1 }),
  };
  const next = entries[new Map(Object.entries(moves)).get(event.key) ?? -1];
  if (!next) return;
  event.preventDefault();
  next.focus();
  next.click();
});
