// The one place where typed text lives until it is used. It outlasts every redraw, and a reload.
//
// A control is known by the nearest `data-scope` around it, and by its `data-name` or else its label. With an empty
// scope it is not kept. Text is "pending" if it is meant for the model, which that under a `data-quiet` is not.

/** @typedef {HTMLInputElement | HTMLSelectElement} Control */

/** @type {Map<string, Draft>} */
const drafts = new Map(JSON.parse(sessionStorage.getItem("drafts") ?? "[]"));

/** @param {Control} control */
const scopeOf = (control) => control.closest("[data-scope]")?.getAttribute("data-scope") ?? "";
/** @param {Control} control */
const nameOf = (control) => control.dataset.name ?? control.getAttribute("aria-label") ?? "";
/** @param {string} scope @param {string} name */
const keyFor = (scope, name) => JSON.stringify([scope, name]);
/** @param {Control} control */
const keyOf = (control) => keyFor(scopeOf(control), nameOf(control));

/** @param {Element} root @returns {Control[]} */
function controlsIn(root) {
  return [root, ...root.querySelectorAll("input, select")]
    .filter((each) => each instanceof HTMLInputElement || each instanceof HTMLSelectElement)
    .filter(scopeOf);
}

/** @param {Control} control */
function textOf(control) {
  return control.type === "checkbox" ? String(/** @type {HTMLInputElement} */ (control).checked) : control.value;
}

/** What a control holds when nothing is typed over it. @param {Control} control */
function ownText(control) {
  if (control instanceof HTMLSelectElement) return [...control.options].find((each) => each.defaultSelected)?.value;
  return control.type === "checkbox" ? String(control.defaultChecked) : control.defaultValue;
}

/** Make a control show its draft, or else its own value. @param {Control} control */
function refill(control) {
  if (drafts.get(keyOf(control))?.text === ownText(control)) drafts.delete(keyOf(control));
  const draft = drafts.get(keyOf(control));
  const text = draft?.text ?? ownText(control) ?? "";
  if (control instanceof HTMLInputElement && control.type === "checkbox") control.checked = text === "true";
  else if (control.value !== text) control.value = text;
  if (control instanceof HTMLSelectElement && control.selectedIndex < 0) control.value = ownText(control) ?? "";
  control.classList.toggle("typed", draft !== undefined);
}

function store() {
  sessionStorage.setItem("drafts", JSON.stringify([...drafts]));
  dispatchEvent(new Event("drafts"));
}

/** For controls that have just been drawn. @param {Element} root */
export function restoreDrafts(root) {
  const count = drafts.size;
  controlsIn(root).forEach(refill);
  if (drafts.size !== count) store();
}

/** @param {Element} root */
export const draftsIn = (root) => controlsIn(root).flatMap((control) => drafts.get(keyOf(control)) ?? []);

export const allDrafts = () => [...drafts.values()];
export const pendingDrafts = () => allDrafts().filter((draft) => draft.isPending);

/** @param {Draft} draft */
export const controlFor = ({ scope, name }) =>
  controlsIn(document.body).find((control) => keyOf(control) === keyFor(scope, name));

/** Once they are used or given up. One that has been typed over since then stays. @param {Draft[]} used */
export function forget(used) {
  for (const { scope, name, text } of used) {
    if (drafts.get(keyFor(scope, name))?.text === text) drafts.delete(keyFor(scope, name));
  }
  restoreDrafts(document.body);
  store();
}

/** @param {Event} event */
function record({ target }) {
  for (const control of target instanceof Element ? controlsIn(target) : []) {
    const { view = "", column = "" } = document.body.dataset;
    const isPending = control.type === "text" && !control.closest("[data-quiet]");
    const [scope, name, text] = [scopeOf(control), nameOf(control), textOf(control)];
    drafts.set(keyOf(control), { scope, name, text, isPending, view, column });
    refill(control);
    store();
  }
}

addEventListener("input", record, { capture: true });
addEventListener("beforeunload", (event) => {
  if (pendingDrafts().length) event.preventDefault();
});
