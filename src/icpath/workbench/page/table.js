// The whole model as it is printed, and the edits that bear on all of it.

import { form, html, input, inputById, note, section, submitter } from "./dom.js";
import { limitForms } from "./limits.js";
import { act, look, state } from "./store.js";

function refitForm() {
  const most = input("Budget", { type: "number", min: 0, class: "short", value: state.budget.most ?? "" });
  const refit = () => {
    const budget = most.value ? { maxRules: most.valueAsNumber } : {};
    const [freeze, reason] = [inputById("freeze").checked, inputById("reason").value.trim()];
    return act("Refitting", "change", { edits: [], freeze, reason, ...budget });
  };
  return form(refit, html("label", {}, "Budget ", most), submitter("Refit all values"));
}

/** @returns {Promise<Child[]>} */
export async function tableView() {
  const answer = await look("table");
  if ("refusal" in answer) return [note(answer.refusal)];
  const { sections, limits } = answer.result;
  return [
    html("div", { class: "row heading" }, html("h2", {}, "The whole table"), refitForm()),
    ...limitForms(null, limits),
    html("div", { class: "printed" }, ...sections.map(section)),
  ];
}
