// Building elements. Text only ever becomes a text node or an attribute, so it cannot become markup.

import { restoreDrafts } from "./drafts.js";

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * A function among the attributes listens for the event of that name.
 * @template {Element} Made
 * @param {Made} element @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * Replace what an element holds, and put back what was typed there. The focus and the caret go to the control that
 * has the same `data-key`, if there is one.
 * @param {HTMLElement} parent @param {Child[]} children
 */
export function show(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const key = focused?.getAttribute("data-key");
  parent.replaceChildren();
  fill(parent, {}, children);
  restoreDrafts(parent);
  if (!focused) return;
  const twin = [...parent.querySelectorAll("[data-key]")].find((each) => each.getAttribute("data-key") === key);
  if (twin instanceof HTMLElement || twin instanceof SVGElement) twin.focus({ preventScroll: true });
  if (document.activeElement !== twin) byId("view").focus({ preventScroll: true });
  if (twin instanceof HTMLInputElement && focused instanceof HTMLInputElement && twin.matches(".typed")) {
    if (twin.type === "text") twin.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  }
}

/** @param {string} text @param {() => unknown} click @param {Attributes} attributes */
export function button(text, click, attributes = {}) {
  return html("button", { type: "button", "data-key": attributes["aria-label"] ?? text, click, ...attributes }, text);
}

/** @param {Child[]} children */
export const note = (...children) => html("p", { class: "note" }, ...children);

/** Such as "1 step" or "2,500 steps". @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Text that may go on to the next line after an underscore. @param {string} text */
export const breakable = (text) => text.split(/(?<=_)/).flatMap((part, at) => (at ? [html("wbr"), part] : [part]));

/**
 * A line's text where room is short. Its feature's long name gives way to its conditions, and only a very long list of
 * levels is cut short.
 * @param {string} text @param {string} name
 */
export function lineText(text, name) {
  const at = name.length > 24 ? text.indexOf(name) : -1;
  const own = html("span", { class: "own" }, name);
  const parts = at < 0 ? breakable(text) : [text.slice(0, at), own, ...breakable(text.slice(at + name.length))];
  return html("span", { class: "clamped", title: text }, ...parts);
}

/** @param {Section} content */
export function section(content) {
  /** @param {"th" | "td"} tag @param {string[]} cells @param {boolean} isApart */
  const row = (tag, cells, isApart) =>
    html(
      "tr",
      { class: isApart && "apart" },
      ...cells.map((cell, place) => html(tag, { class: content.isText[place] && "text" }, ...breakable(cell))),
    );
  const body = html("tbody");
  for (const [place, cells] of content.rows.entries()) body.append(row("td", cells, !!content.breaks?.includes(place)));
  const table = html("table", {}, html("thead", {}, row("th", content.headings, false)), body);
  return html(
    "section",
    {},
    html("h3", {}, content.title),
    content.items.length > 0 && html("ul", {}, ...content.items.map((item) => html("li", {}, item))),
    content.rows.length > 0 && html("div", { class: "scroll" }, table),
    content.note && note(content.note),
  );
}

/** @type {Set<string>} */
const opened = new Set();

/** A part that folds away, and stays as it was left through a redraw. @param {string} title @param {Child[]} children */
export function folded(title, ...children) {
  const toggle = () => (details.open ? opened.add(title) : opened.delete(title));
  const summary = html("summary", { "data-key": title }, title);
  const details = html("details", { open: opened.has(title), toggle }, summary, ...children);
  return details;
}
