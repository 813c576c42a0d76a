// Other models that are as good as this one, and adopting one as a step.

import { button, folded, html, note, section } from "./dom.js";
import { draftsIn, forget } from "./drafts.js";
import { form, input, numberIn, select, submitter } from "./fields.js";
import { dismiss, withProgress } from "./notices.js";
import { look, redraw, refit, refuse, state } from "./store.js";

/** The last search. Its models are alternatives to that revision's alone. */
const last = {
  revision: -1,
  /** @type {Question} */
  question: { tolerance: 0.005 },
  /** @type {Results["alternatives"] | null} */
  found: null,
};

function searchForm() {
  const [asked, columns] = [last.question, [...state.excluded, ...state.unused, ...state.features]];
  const names = ["", ...columns.map((column) => column.name)];
  const by = select("Groups", names, Math.max(names.indexOf(asked.name ?? ""), 0), [
    "none: seek other features",
    ...columns.map((column) => column.text),
  ]);
  const accept = input("Share accepted", { class: "short", placeholder: "0.6", value: asked.accept ?? "" });
  const cutoff = input("Cut-off", { class: "short", value: asked.cutoff ?? "" });
  const tolerance = input("Tolerance", { class: "short", value: asked.tolerance });
  /** @param {HTMLElement} source */
  const search = async (source) => {
    const [share, at] = [accept, cutoff].map((field) => (field.value.trim() ? numberIn(field) : null));
    const question = { name: by.value, accept: share, cutoff: at, tolerance: numberIn(tolerance, 0) };
    dismiss();
    const [revision, used] = [state.revision, draftsIn(source)];
    const answer = await withProgress("Searching", () => look("alternatives", question));
    if ("refusal" in answer) return refuse(answer);
    Object.assign(last, { revision, question, found: answer.result });
    await redraw();
    forget(used);
  };
  const labelled = [
    html("label", {}, "Groups ", by),
    html("label", {}, "Share accepted, from 0 to 1 ", accept),
    html("label", {}, "or cut-off ", cutoff),
    html("label", {}, "Tolerance ", tolerance),
  ];
  return form(search, ...labelled, submitter("Search"));
}

/** @param {Section} table @param {Edit[][]} edits For each of its rows. */
function modelTable(table, edits) {
  const drawn = section(table);
  drawn.id = "alternatives";
  drawn.querySelector("thead tr")?.prepend(html("th"));
  for (const [number, row] of drawn.querySelectorAll("tbody tr").entries()) {
    const adopt = () => refit({ edits: edits[number], freeze: false });
    row.prepend(html("td", {}, button("Adopt", adopt, { "aria-label": `Adopt model ${number}` })));
  }
  return drawn;
}

/** @returns {Promise<Child[]>} */
export async function alternativesView() {
  const top = [html("div", { class: "row heading" }, html("h2", {}, "Other models that are as good")), searchForm()];
  if (last.revision !== state.revision || !last.found) {
    return [
      ...top,
      note("Each keeps this model's directions, budget and edits. Adopting one is a step that you can undo."),
    ];
  }
  const { answer, table, tried, ...others } = last.found.sections;
  return [
    ...top,
    section({ ...answer, title: "What was found" }),
    table && modelTable(table, last.found.edits),
    ...Object.values(others).map(section),
    tried && folded(tried.title, section({ ...tried, title: "" })),
  ];
}
