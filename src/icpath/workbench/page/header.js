// The header: the views, whether the work is saved, and what is typed but not yet used.

import { button, byId, html, show } from "./dom.js";
import { controlFor, forget, pendingDrafts } from "./drafts.js";
import { save } from "./keep.js";
import { goTo, place, state, visit } from "./store.js";

export const undo = () => goTo(state.position - 1);
export const redo = () => goTo(state.position + 1);

/** @param {Draft} draft */
function draftEntry(draft) {
  const find = async () => {
    byId("pending").removeAttribute("open");
    await visit({ view: draft.view, column: draft.column });
    controlFor(draft)?.focus();
  };
  const about = `${draft.scope}: ${draft.name}`;
  return html(
    "li",
    {},
    html("div", {}, html("p", { class: "note" }, about), html("p", {}, draft.text || "(emptied)")),
    button("Go there", find, { class: "quiet", "aria-label": `Go to ${about}` }),
    button("Discard", () => forget([draft]), { class: "quiet", "aria-label": `Discard ${about}` }),
  );
}

function drawStatus() {
  if (!state) return;
  const pending = pendingDrafts();
  let status = state.steps.length ? "Not saved yet" : "";
  if (state.isSaved) status = pending.length ? "Saved, but for" : "Saved";
  Object.assign(byId("saved"), { textContent: status, title: state.output });
  byId("pending").hidden = !pending.length;
  if (!pending.length) byId("pending").removeAttribute("open");
  byId("count").textContent = `${pending.length} unused ${pending.length === 1 ? "entry" : "entries"}`;
  show(byId("entries"), ...pending.map(draftEntry));
}

/** @param {string[]} views */
export function drawHeader(views) {
  Object.assign(byId("target"), { textContent: state.target, title: state.target });
  const tabs = views.map((view) =>
    button(view, () => visit({ view }), { "aria-current": view === place.view && "page" }),
  );
  show(byId("views"), ...tabs);
  const [last, next] = [state.steps[state.position - 1], state.steps[state.position]];
  show(
    byId("actions"),
    button("Undo", undo, { disabled: !last, title: last && `${last.title} (Ctrl+Z)`, "data-repeats": true }),
    button("Redo", redo, { disabled: !next, title: next && `${next.title} (Ctrl+Shift+Z)`, "data-repeats": true }),
    button("Save", save, { class: "primary", title: `Save to ${state.output} (Ctrl+S)` }),
  );
  drawStatus();
}

addEventListener("drafts", drawStatus);
addEventListener("status", drawStatus);
