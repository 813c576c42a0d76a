// The whole model as it is printed, and the edits that bear on all of it.

import { html, note, section } from "./dom.js";
import { countIn, form, input, submitter } from "./fields.js";
import { limitForms } from "./limits.js";
import { look, refit, state } from "./store.js";

function refitForm() {
  const most = input("Budget", { class: "short", value: state.budget.most ?? "" });
  /** @param {HTMLElement} source */
  const submit = (source) => refit(most.value.trim() ? { maxRules: countIn(most, state.budget.used) } : {}, source);
  return form(submit, html("label", {}, "Budget ", most), submitter("Refit all values"));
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
