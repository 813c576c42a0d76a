// What the page shows, and the requests that change it. The model itself lives on the server.

import { counted, inputById } from "./dom.js";
import { draftsIn, forget } from "./drafts.js";
import { form } from "./fields.js";
import { dismiss, notify, withProgress } from "./notices.js";

const STOPPED =
  "The workbench has stopped. Every change shown here is kept: run the same command again, and open its new address.";

/** The user's place, which outlasts a reload. */
export const place = {
  view: "Features",
  /** @type {string | null} */
  column: null,
  /** @type {number | null} */
  prediction: null,
  /** @type {number | null} */
  cutoff: null,
  /** One that is shown beside the model's own. @type {number | null} */
  horizon: null,
  row: 1,
};
Object.assign(place, JSON.parse(sessionStorage.getItem("place") ?? "{}"));
addEventListener("pagehide", () => sessionStorage.setItem("place", JSON.stringify(place)));

/** @type {State} */
export let state;
/** @type {() => Promise<void>} */
export let redraw;
let isChanging = false;

/** That of the model which the user is looking at. `state` is ahead of it while the page is being drawn. */
export const shownRevision = () => Number(document.body.dataset.revision);

/** Which of the model's predictions is shown. */
export const prediction = () =>
  place.prediction !== null && place.prediction < state.predictions.length ? place.prediction : state.leading;

/**
 * @template {keyof Results} Action
 * @param {Action} action @param {Question} question
 * @returns {Promise<Answer<Results[Action]>>}
 */
export async function ask(action, question = {}) {
  const body = JSON.stringify({ revision: state?.revision, horizon: place.horizon, ...question });
  try {
    const response = await fetch(`api/${action}`, { method: "POST", body });
    if (response.ok) return await response.json();
    if (response.status === 403) return { refusal: STOPPED }; // another has taken its port
    return { refusal: response.status === 413 ? "That change is too large to send." : await response.text() };
  } catch {
    return { refusal: STOPPED };
  }
}

/** Words for the steps that have been set aside since an earlier state. @param {State} earlier */
function setAsideSince(earlier) {
  const branches = state.setAside.filter(({ name }) => !earlier.setAside.some((each) => each.name === name));
  return branches.map(({ steps }) => {
    const which = `${counted(steps.length, "step")}, ending with “${steps.at(-1)?.title}”`;
    return `Set aside: ${which} Under Keep you can bring that back.`;
  });
}

/** Catch up with what another tab has done, and say so. */
export async function refresh() {
  const answer = await ask("state");
  if ("refusal" in answer) return notify("refusal", [answer.refusal]);
  const earlier = state;
  if (earlier && (isChanging || answer.result.revision < earlier.revision)) return;
  state = answer.result;
  if (earlier?.revision === state.revision) return dispatchEvent(new Event("status"));
  await redraw();
  if (!earlier) return;
  const last = state.steps[state.position - 1];
  const where = last ? `step ${state.position}: ${last.title}` : "the start.";
  notify("news", [`The model was changed in another tab. It is now at ${where}`, ...setAsideSince(earlier)]);
}

/** @param {() => Promise<void>} draw */
export async function start(draw) {
  redraw = draw;
  // The place may be that of another model, which was served on the same port.
  if (place.horizon !== null && "refusal" in (await ask("state"))) place.horizon = null;
  await withProgress("Opening", refresh);
}

/**
 * Ask for something to show. If the model has changed meanwhile, the whole page is drawn again.
 * @template {keyof Results} Action
 * @param {Action} action @param {Question} question
 */
export async function look(action, question = {}) {
  const answer = await ask(action, question);
  if ("refusal" in answer && answer.isStale) await refresh();
  return answer;
}

/** @param {Refusal} answer */
export async function refuse(answer) {
  if (answer.isStale) await refresh();
  notify("refusal", [answer.refusal]);
}

/**
 * One at a time, since a second would have been meant for a model that is about to go.
 * @param {string} text @param {"change" | "reason" | "go" | "bring" | "save"} action @param {Question} question
 * @param {Draft[]} used What was typed for it, which stays until it is done.
 * @returns {Promise<boolean>} Whether it was done.
 */
export async function act(text, action, question = {}, used = []) {
  if (isChanging) {
    notify("warning", ["That was not done, as the last change was still being made."]);
    return false;
  }
  question = { revision: shownRevision(), ...question };
  dismiss();
  return withProgress(text, async () => {
    isChanging = true;
    const answer = await carryOut(action, question, used).finally(() => {
      isChanging = false;
    });
    if (!("refusal" in answer)) return true;
    await refuse(answer);
    return false;
  });
}

/** @param {Parameters<typeof act>[1]} action @param {Question} question @param {Draft[]} used */
async function carryOut(action, question, used) {
  const answer = await ask(action, question);
  if ("refusal" in answer) return answer;
  const earlier = state;
  state = answer.result;
  await redraw();
  forget(used);
  const warnings = [...answer.warnings, ...setAsideSince(earlier)];
  if (warnings.length) notify("warning", warnings);
  return answer;
}

/** With the options above the view. @param {Question} question @param {Element} [source] Where it was typed. */
export function refit(question, source) {
  const [freeze, reason] = [inputById("freeze").checked, inputById("reason")];
  const used = [...draftsIn(reason), ...(source ? draftsIn(source) : [])];
  return act("Refitting", "change", { freeze, ...question, reason: reason.value.trim() }, used);
}

/** @param {Edit} edit @param {Element} [source] */
export const change = (edit, source) => refit({ edits: [edit] }, source);

/** Controls that make an edit. @param {() => Edit} read @param {Child[]} children */
export const editForm = (read, ...children) => form((source) => change(read(), source), ...children);

/** To the model after so many steps. @param {number} number */
export const goTo = (number) => act("Going there", "go", { number });

/** @param {Partial<typeof place>} next */
export function visit(next) {
  if (Object.keys(next).length) dismiss();
  Object.assign(place, next);
  return withProgress("Loading", redraw);
}

/** Show and judge by one more horizon. @param {number} horizon */
export async function showHorizon(horizon) {
  const answer = await ask("state", { horizon });
  if ("refusal" in answer) {
    await refuse(answer);
    return false;
  }
  place.horizon = horizon;
  await refresh();
  await visit({ prediction: state.horizons.indexOf(horizon) });
  return true;
}
