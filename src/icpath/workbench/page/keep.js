// The history with its reasons, and the files to take away.

import { button, counted, folded, html, note } from "./dom.js";
import { allDrafts } from "./drafts.js";
import { form, input, select, submitter } from "./fields.js";
import { notify, withProgress } from "./notices.js";
import { act, ask, goTo, refuse, shownRevision, state } from "./store.js";

/** @param {string} name @param {string} [dialect] */
function download(name, dialect) {
  return withProgress("Writing the file", async () => {
    const answer = await ask("download", { revision: shownRevision(), name, dialect });
    if ("refusal" in answer) return refuse(answer);
    const [file, content] = answer.result;
    const bytes = Uint8Array.from(atob(content), (character) => character.charCodeAt(0));
    const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
    html("a", { href, download: file }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    if (answer.warnings.length) notify("warning", answer.warnings);
  });
}

/** @param {number} number @param {Child[]} content */
function entry(number, ...content) {
  const isCurrent = number === state.position;
  const going = { "aria-label": number ? `Go to step ${number}` : "Go to the start", class: "quiet" };
  return html(
    "li",
    { class: number > state.position && "undone", "aria-current": isCurrent && "step" },
    html("span", { class: "number" }, String(number)),
    html("div", {}, ...content),
    isCurrent ? html("span", { class: "note" }, "now") : button("Go here", () => goTo(number), going),
  );
}

/** A reason belongs to its step, and not to another that takes its number. @param {Step} step @param {number} number */
const reasonField = (step, number) => ({ scope: step.title, name: `Reason for step ${number}` });

/** Record what is typed as a step's reason, if anything is. @param {Step} step @param {number} number */
async function recordReason(step, number) {
  const { scope, name } = reasonField(step, number);
  const draft = allDrafts().find((each) => each.scope === scope && each.name === name);
  return !draft || act("Recording the reason", "reason", { number, reason: draft.text.trim() }, [draft]);
}

/** With any reasons that are typed in the history. */
export async function save() {
  for (const [place, step] of state.steps.entries()) {
    if (!(await recordReason(step, place + 1))) return false;
  }
  return act("Saving", "save");
}

/** @param {Step} step @param {number} place */
function stepEntry(step, place) {
  const number = place + 1;
  const { scope, name } = reasonField(step, number);
  const attributes = { value: step.reason, placeholder: "Give a reason", maxlength: 2000, class: "long" };
  const reason = input(name, { ...attributes, "data-scope": scope });
  const keep = submitter("Record", { "data-key": `record ${number}` });
  const texts = step.texts.map((text) => html("p", {}, text));
  return entry(
    number,
    ...texts,
    note(step.cost),
    step.signature !== "" && note(step.signature),
    form(() => recordReason(step, number), reason, keep),
  );
}

/** @param {Branch} branch */
function branchEntry({ name, after, steps }) {
  const title = `${counted(steps.length, "step")} after ${after ? `step ${after}` : "the start"}`;
  const bring = () => act("Bringing them back", "bring", { name });
  const items = steps.map(({ title, reason }) => html("li", {}, title, reason && note(`Reason: ${reason}`)));
  return html(
    "section",
    {},
    html("h3", {}, title, button("Bring back", bring, { class: "quiet", "data-key": name })),
    html("ul", {}, ...items),
  );
}

function files() {
  const [format, dialect] = [select("Format", state.formats), select("Dialect", state.dialects)];
  dialect.classList.add("dialect");
  const exporting = () => download(format.value, format.value === "sql" ? dialect.value : undefined);
  // A line may end between the command's words, but not at the hyphens in them.
  const words = state.replay.split(/(?<= )/).map((word) => html("span", {}, word));
  /** @param {string} title @param {Child[]} content */
  const file = (title, ...content) => html("section", {}, html("h3", {}, title), ...content);
  return html(
    "div",
    {},
    html("h2", {}, "Files"),
    file(
      "The model",
      note("Save writes it to ", html("code", {}, state.output), ". Until then, each change is kept beside it."),
    ),
    file(
      "For a reviewer",
      button("Download the report", () => download("report")),
    ),
    file("To score elsewhere", form(exporting, format, dialect, submitter("Download the export"))),
    file(
      "To make it again",
      button("Download the edits", () => download("edits"), { disabled: !state.position }),
      note(
        "In the folder where you started the workbench, this replays them on the same rows, to the identical model:",
      ),
      html("pre", { id: "replay", tabindex: 0 }, ...words),
    ),
  );
}

/** @returns {Promise<Child[]>} */
export async function keepView() {
  const earlier = html("ul", {}, ...state.earlier.map((text) => html("li", {}, text)));
  const start = entry(
    0,
    html("p", {}, "The starting model"),
    state.earlier.length > 0 && folded("Its own changes", earlier),
  );
  const history = html(
    "div",
    {},
    html("h2", {}, "History"),
    html("ol", { id: "history" }, start, ...state.steps.map(stepEntry)),
    state.position < state.steps.length && note("A new change sets aside the steps that are undone."),
    state.setAside.length > 0 &&
      html(
        "div",
        { id: "aside", class: "part" },
        html("h2", {}, "Set aside"),
        note("Steps that are brought back take the place of those above, which are set aside in turn."),
        ...state.setAside.map(branchEntry).reverse(),
      ),
  );
  return [html("div", { class: "halves keep" }, history, files())];
}
