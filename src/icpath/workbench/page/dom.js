// Building elements. Text only ever becomes a text node or an attribute, so it cannot become markup.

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
 * Replace what an element holds. The focus goes to the control that has the same `data-key`, if there is one.
 * @param {HTMLElement} parent @param {Child[]} children
 */
export function show(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const key = focused?.getAttribute("data-key");
  parent.replaceChildren();
  fill(parent, {}, children);
  if (!focused) return;
  const twin = [...parent.querySelectorAll("[data-key]")].find((each) => each.getAttribute("data-key") === key);
  if (twin instanceof HTMLElement || twin instanceof SVGElement) twin.focus({ preventScroll: true });
  if (document.activeElement !== twin) byId("view").focus({ preventScroll: true });
}

/** @param {string} text @param {() => unknown} click @param {Attributes} attributes */
export function button(text, click, attributes = {}) {
  return html("button", { type: "button", "data-key": attributes["aria-label"] ?? text, click, ...attributes }, text);
}

/** @param {string} label @param {Attributes} attributes */
export function input(label, attributes = {}) {
  const plain = { autocomplete: "off", spellcheck: "false" };
  return html("input", { "aria-label": label, "data-key": label, ...plain, ...attributes });
}

/** @param {string} label @param {string[]} texts @param {number} chosen */
export function select(label, texts, chosen = 0) {
  const menu = html("select", { "aria-label": label, "data-key": label });
  for (const [place, text] of texts.entries()) menu.append(new Option(text, text, false, place === chosen));
  return menu;
}

/** Controls in a row, which Enter submits. @param {() => unknown} action @param {Child[]} children */
export function form(action, ...children) {
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    action();
  };
  return html("form", { class: "row", submit }, ...children);
}

/** @param {string} text @param {Attributes} attributes */
export const submitter = (text, attributes = {}) => html("button", { "data-key": text, ...attributes }, text);

/**
 * A value of the model that can be typed over. It goes back unless Enter is pressed, so it never shows a false one.
 * @param {string} label @param {string} value @param {(text: string) => unknown} commit @param {Attributes} attributes
 */
export function editable(label, value, commit, attributes = {}) {
  const restore = () => {
    field.value = value;
  };
  /** @param {KeyboardEvent} event */
  const keydown = async (event) => {
    if (event.key === "Enter" && !event.isComposing) await commit(field.value);
    if (event.key === "Enter" || event.key === "Escape") restore();
  };
  const field = input(label, { value, keydown, blur: restore, focus: () => field.select(), ...attributes });
  return field;
}

/** @param {Child[]} children */
export const note = (...children) => html("p", { class: "note" }, ...children);

/** Text that may list many levels, of which two lines are shown. @param {string} text */
export const clamped = (text) => html("span", { class: "clamped", title: text.length > 40 && text }, text);

/** @param {Section} content */
export function section(content) {
  /** @param {"th" | "td"} tag @param {string[]} cells @param {boolean} isApart */
  const row = (tag, cells, isApart) =>
    html(
      "tr",
      { class: isApart && "apart" },
      ...cells.map((cell, place) => html(tag, { class: content.isText[place] && "text" }, cell)),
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
