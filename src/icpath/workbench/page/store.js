// What the page shows, and the requests that change it. The model itself lives on the server.

import { button, inputById } from "./dom.js";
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
  row: 1,
  /** @type {Record<string, string>} */
  typed: {},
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
  const body = JSON.stringify({ revision: state?.revision, ...question });
  try {
    const response = await fetch(`api/${action}`, { method: "POST", body });
    if (response.ok) return await response.json();
    if (response.status === 403) return { refusal: STOPPED }; // another has taken its port
    return { refusal: response.status === 413 ? "That change is too large to send." : await response.text() };
  } catch {
    return { refusal: STOPPED };
  }
}

/** Catch up with what another tab has done. */
export async function refresh() {
  const answer = await ask("state");
  if ("refusal" in answer) return notify("refusal", [answer.refusal]);
  if (state && answer.result.revision <= state.revision) return;
  state = answer.result;
  await redraw();
}

/** @param {() => Promise<void>} draw */
export async function start(draw) {
  redraw = draw;
  await withProgress("Opening", refresh);
}

/**
 * Ask for something to show. If the model has changed meanwhile, the whole page is drawn again.
 * @template {keyof Results} Action
 * @param {Action} action @param {Question} question
 */
export async function look(action, question = {}) {
  const answer = await ask(action, question);
  if ("refusal" in answer && answer.isStale && !isChanging) await refresh();
  return answer;
}

/** @param {Refusal} answer @param {HTMLElement} [remedy] */
export async function refuse(answer, remedy) {
  if (answer.isStale) await refresh();
  notify("refusal", [answer.refusal], remedy);
}

/**
 * One at a time, since a second would have been meant for a model that is about to go.
 * @param {string} text @param {"change" | "reason" | "go" | "save"} action @param {Question} question
 * @returns {Promise<void>}
 */
export async function act(text, action, question = {}) {
  if (isChanging) return notify("warning", ["That was not done, as the last change was still being made."]);
  isChanging = true;
  question = { revision: shownRevision(), ...question };
  dismiss();
  await withProgress(text, async () => {
    let answer = await ask(action, question);
    if ("refusal" in answer && answer.needed && inputById("raise").checked) {
      answer = await ask(action, { ...question, maxRules: answer.needed });
    }
    if ("refusal" in answer) {
      const again = { ...question, maxRules: answer.needed };
      const remedy = button(`Raise the budget to ${answer.needed}, and make the change`, () =>
        act(text, action, again),
      );
      return refuse(answer, answer.needed ? remedy : undefined);
    }
    state = answer.result;
    if (action === "change") inputById("reason").value = "";
    await redraw();
    if (answer.warnings.length) notify("warning", answer.warnings);
  }).finally(() => {
    isChanging = false;
  });
}

/** @param {Edit} edit */
export function change(edit) {
  const [freeze, reason] = [inputById("freeze").checked, inputById("reason").value.trim()];
  return act("Refitting", "change", { edits: [edit], freeze, reason });
}

/** To the model after so many steps. @param {number} number */
export const goTo = (number) => act("Going there", "go", { number });

/** @param {Partial<typeof place>} next */
export function visit(next) {
  if (Object.keys(next).length) dismiss();
  Object.assign(place, next);
  return withProgress("Loading", redraw);
}

/**
 * A number, if the text is plainly one. Any other text goes to the server as it is, which says what is wrong with it.
 * @param {string} text
 */
export function typedNumber(text) {
  const plain = text.trim().replace("−", "-");
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain) && Number.isFinite(Number(plain)) ? Number(plain) : plain;
}
