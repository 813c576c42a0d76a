// The frame of the page: its keys, and drawing it all.

import { alternativesView } from "./alternatives.js";
import { decideView } from "./decide.js";
import { byId, inputById, show } from "./dom.js";
import { restoreDrafts } from "./drafts.js";
import { featureView } from "./feature.js";
import { drawHeader, redo, undo } from "./header.js";
import { keepView, save } from "./keep.js";
import { dismissAll } from "./notices.js";
import { drawRail } from "./rail.js";
import { reviewSoon } from "./review.js";
import { drawSidebar } from "./sidebar.js";
import { place, refresh, start, state, visit } from "./store.js";
import { tableView } from "./table.js";

/** @type {Record<string, () => Promise<Child[]>>} */
const VIEWS = {
  Features: featureView,
  Table: tableView,
  Decide: decideView,
  Alternatives: alternativesView,
  Keep: keepView,
};

let drawings = 0;
let shown = "";

/** All parts change together, so that they always speak of one model. */
async function draw() {
  const own = ++drawings;
  const columns = [...state.features, ...state.unused, ...state.excluded];
  if (!columns.some((each) => each.name === place.column)) place.column = columns[0]?.name ?? null;
  const content = await (VIEWS[place.view] ?? featureView)();
  if (own !== drawings) return;
  Object.assign(document.body.dataset, { view: place.view, column: place.column, revision: state.revision });
  byId("view").dataset.scope = place.view === "Features" ? (place.column ?? "") : `The view ${place.view}`;
  show(byId("view"), ...content);
  if (shown !== place.view + place.column) byId("view").scrollTop = 0;
  shown = place.view + place.column;
  drawHeader(Object.keys(VIEWS));
  drawSidebar();
  drawRail();
  reviewSoon();
}

addEventListener("keydown", (event) => {
  const [key, field] = [event.key.toLowerCase(), event.target];
  if (key === "escape") dismissAll();
  if (!state || !(event.ctrlKey || event.metaKey) || event.altKey) return;
  // While a field holds unused text, undoing is the browser's, and is of that text.
  const isTyping =
    field instanceof HTMLInputElement && ["text", "search"].includes(field.type) && field.value !== field.defaultValue;
  const actions = new Map([["s", save]]);
  if (!isTyping) actions.set("z", event.shiftKey ? redo : undo).set("y", redo);
  const action = actions.get(key);
  if (!action) return;
  event.preventDefault();
  action();
});

/**
 * After a change, another line's button lies under the pointer or has the focus. So the second half of a double click,
 * and a key that is held down, do nothing.
 * @param {UIEvent} event
 */
function ignoreRepeat(event) {
  const target = event.target instanceof Element ? event.target : document.body;
  let isRepeat = event.detail > 1 && target.closest("button") !== null;
  if (event instanceof KeyboardEvent) {
    isRepeat =
      event.repeat && (target.matches("input") ? ["Enter"] : ["Enter", "Delete", "Backspace"]).includes(event.key);
  }
  if (!isRepeat || target.closest("[data-repeats]")) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", ignoreRepeat, { capture: true });
addEventListener("keydown", ignoreRepeat, { capture: true });

let resizing = 0;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => state && visit({}), 150);
});
addEventListener("focus", () => state && refresh());
inputById("filter").addEventListener("input", drawSidebar);
restoreDrafts(document.body);
start(draw);
