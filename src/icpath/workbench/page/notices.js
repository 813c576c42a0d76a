// Telling the user what is going on, and what went wrong.

import { button, byId, html } from "./dom.js";

/** @param {string} selector */
function remove(selector) {
  for (const notice of byId("notice").querySelectorAll(`:scope > ${selector}`)) {
    if (notice.contains(document.activeElement)) byId("view").focus({ preventScroll: true });
    notice.remove();
  }
}

/** News of another tab stays until the user closes it, since the click that brought it may also have done something. */
export const dismiss = () => remove(":not(.news)");
export const dismissAll = () => remove("*");

/** @param {"refusal" | "warning" | "news"} kind @param {string[]} texts */
export function notify(kind, texts) {
  const clear = kind === "news" ? () => remove(".news") : dismiss;
  const close = button("×", clear, { "aria-label": "Dismiss", class: "quiet" });
  const message = html("div", {}, ...texts.map((text) => html("p", {}, text)));
  clear();
  byId("notice").append(html("div", { class: kind }, message, close));
}

/** @param {string} text */
export const addToRefusal = (text) => document.querySelector("#notice .refusal p")?.after(html("p", {}, text));

/** @type {{text: string, since: number}[]} */
const tasks = [];

function showProgress() {
  const task = tasks[0];
  const seconds = task ? Math.floor((performance.now() - task.since) / 1000) : 0;
  document.body.setAttribute("aria-busy", String(task !== undefined));
  byId("progress").textContent = task ? `${task.text}…${seconds ? ` ${seconds} s` : ""}` : "";
}

/**
 * @template Result
 * @param {string} text @param {() => Promise<Result>} work
 */
export async function withProgress(text, work) {
  const task = { text, since: performance.now() };
  const timer = setInterval(showProgress, 1000);
  tasks.push(task);
  showProgress();
  try {
    return await work();
  } finally {
    clearInterval(timer);
    tasks.splice(tasks.indexOf(task), 1);
    showProgress();
  }
}
