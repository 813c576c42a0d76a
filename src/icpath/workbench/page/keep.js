// The history with its reasons, and the files to take away.

import { button, folded, form, html, input, note, select, submitter } from "./dom.js";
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

/** @param {Step} step @param {number} place */
function stepEntry(step, place) {
  const number = place + 1;
  const record = () => act("Recording the reason", "reason", { number, reason: reason.value.trim() });
  const keep = submitter("Record", { hidden: true, "data-key": `record ${number}` });
  const reason = input(`Reason for step ${number}`, {
    value: step.reason,
    placeholder: "Give a reason",
    maxlength: 2000,
    class: "long",
    input: () => keep.toggleAttribute("hidden", reason.value === step.reason),
  });
  const texts = step.texts.map((text) => html("p", {}, text));
  return entry(number, ...texts, note(step.cost), form(record, reason, keep));
}

function files() {
  const [format, dialect] = [select("Format", state.formats), select("Dialect", state.dialects)];
  const showDialect = () => dialect.toggleAttribute("hidden", format.value !== "sql");
  format.addEventListener("change", showDialect);
  showDialect();
  const exporting = () => download(format.value, dialect.hidden ? undefined : dialect.value);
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
    state.position < state.steps.length && note("A new change takes the place of the steps that are undone."),
  );
  return [html("div", { class: "halves keep" }, history, files())];
}
