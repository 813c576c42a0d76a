// The frame of the page: its header, its keys, and drawing it all.

import { decideView } from "./decide.js";
import { button, byId, html, inputById, show } from "./dom.js";
import { featureView } from "./feature.js";
import { keepView } from "./keep.js";
import { dismiss } from "./notices.js";
import { drawRail } from "./rail.js";
import { reviewSoon } from "./review.js";
import { drawSidebar } from "./sidebar.js";
import { act, goTo, place, refresh, start, state, visit } from "./store.js";
import { tableView } from "./table.js";

/** @type {Record<string, () => Promise<Child[]>>} */
const VIEWS = { Features: featureView, Table: tableView, Decide: decideView, Keep: keepView };

const undo = () => goTo(state.position - 1);
const redo = () => goTo(state.position + 1);
const save = () => act("Saving", "save");

function drawHeader() {
  byId("target").textContent = state.target;
  const tabs = Object.keys(VIEWS).map((view) =>
    button(view, () => visit({ view }), { "aria-current": view === place.view && "page" }),
  );
  show(byId("views"), ...tabs);
  const status = state.isSaved ? "Saved" : state.position ? "Not saved yet" : "";
  show(
    byId("actions"),
    html("span", { id: "saved", class: "note", title: state.output }, status),
    button("Undo", undo, { disabled: !state.position, title: "Ctrl+Z" }),
    button("Redo", redo, { disabled: state.position === state.steps.length, title: "Ctrl+Shift+Z" }),
    button("Save", save, { class: "primary", title: `Save to ${state.output} (Ctrl+S)` }),
  );
}

let drawings = 0;
let shown = "";

/** All parts change together, so that they always speak of one model. */
async function draw() {
  const own = ++drawings;
  const columns = [...state.features, ...state.unused];
  if (!columns.some((each) => each.name === place.column)) place.column = columns[0]?.name ?? null;
  const content = await (VIEWS[place.view] ?? featureView)();
  if (own !== drawings) return;
  document.body.dataset.view = place.view;
  document.body.dataset.revision = String(state.revision);
  show(byId("view"), ...content);
  if (shown !== place.view + place.column) byId("view").scrollTop = 0;
  shown = place.view + place.column;
  drawHeader();
  drawSidebar();
  drawRail();
  reviewSoon();
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isTyping = event.target instanceof HTMLInputElement && ["text", "search"].includes(event.target.type);
  if (key === "escape") dismiss();
  if (!state || !(event.ctrlKey || event.metaKey) || event.altKey) return;
  const action = key === "s" ? save : key === "z" && !isTyping ? (event.shiftKey ? redo : undo) : null;
  if (!action) return;
  event.preventDefault();
  action();
});

let resizing = 0;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => state && visit({}), 150);
});
addEventListener("focus", () => state && refresh());
inputById("filter").addEventListener("input", drawSidebar);
start(draw);
