// Controls that take the user's text, and reading it.

import { html } from "./dom.js";
import { draftsIn, forget } from "./drafts.js";
import { notify } from "./notices.js";

/** @typedef {import("./dom.js").Attributes} Attributes */

/** Text that cannot be used as it is. It stays in its field. */
export class Mistyped extends Error {}

/** @param {() => unknown} action */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (!(error instanceof Mistyped)) throw error;
    notify("refusal", [error.message]);
  }
}

/** @param {string} label @param {Attributes} attributes */
export function input(label, attributes = {}) {
  const plain = { autocomplete: "off", spellcheck: "false" };
  return html("input", { "aria-label": label, "data-key": label, ...plain, ...attributes });
}

/** @param {string} label @param {string[]} values @param {number} chosen @param {string[]} texts */
export function select(label, values, chosen = 0, texts = values) {
  const menu = html("select", { "aria-label": label, "data-key": label });
  for (const [at, value] of values.entries()) menu.append(new Option(texts[at], value, at === chosen, at === chosen));
  return menu;
}

/** Controls in a row, which Enter submits. @param {(form: HTMLElement) => unknown} action @param {Child[]} children */
export function form(action, ...children) {
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    attempt(() => action(element));
  };
  const element = html("form", { class: "row", submit }, ...children);
  return element;
}

/** @param {string} text @param {Attributes} attributes */
export const submitter = (text, attributes = {}) => html("button", { "data-key": text, ...attributes }, text);

/**
 * A value that can be typed over. Enter uses the text, and Escape gives it up, unless there is a notice to close.
 * @param {string} label @param {string} value
 * @param {(field: HTMLInputElement) => unknown} commit @param {Attributes} attributes
 */
export function editable(label, value, commit, attributes = {}) {
  /** @param {KeyboardEvent} event */
  const keydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) attempt(() => commit(field));
    if (event.key === "Escape" && !document.querySelector("#notice > *")) forget(draftsIn(field));
  };
  const field = input(label, { value, keydown, focus: () => field.select(), ...attributes });
  return field;
}

/** @param {HTMLInputElement | HTMLSelectElement} field */
export function textIn(field) {
  if (!field.value.trim()) throw new Mistyped(`“${field.getAttribute("aria-label")}” needs a value.`);
  return field.value.trim();
}

/** @param {string} text */
export function numberFrom(text) {
  const plain = text.trim().replace("−", "-");
  if (/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain) && Number.isFinite(Number(plain))) return Number(plain);
  throw new Mistyped(`“${text.trim()}” is not a number. Write one like 1250.5, with no commas or units.`);
}

/** @param {HTMLInputElement} field @param {number} least @param {number} most */
export function numberIn(field, least = Number.NEGATIVE_INFINITY, most = Number.POSITIVE_INFINITY) {
  const number = numberFrom(textIn(field));
  if (least <= number && number <= most) return number;
  const limit = number < least ? `at least ${least}` : `at most ${most.toLocaleString("en")}`;
  throw new Mistyped(`“${field.getAttribute("aria-label")}” must be ${limit}.`);
}

/** @param {HTMLInputElement} field @param {number} least @param {number} most */
export function countIn(field, least, most = 1e6) {
  const number = numberIn(field, least, most);
  if (!Number.isInteger(number)) throw new Mistyped(`“${field.getAttribute("aria-label")}” must be a whole number.`);
  return number;
}

/** One of a feature's values, as an edit takes it. @param {Feature} feature @param {string} text */
export function valueFrom(feature, text) {
  if (feature.kind === "number") return numberFrom(text);
  return feature.stops.find((stop) => stop.text === text.trim())?.value ?? text.trim();
}
