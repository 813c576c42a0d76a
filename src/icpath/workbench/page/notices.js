// Telling the user what is going on, and what went wrong.

import { button, byId, html, show } from "./dom.js";

export function dismiss() {
  show(byId("notice"));
}

/** @param {"refusal" | "warning"} kind @param {string[]} texts @param {HTMLElement} [remedy] */
export function notify(kind, texts, remedy) {
  const close = button("×", dismiss, { "aria-label": "Dismiss", class: "quiet" });
  const message = html("div", {}, ...texts.map((text) => html("p", {}, text)), remedy);
  show(byId("notice"), html("div", { class: kind }, message, close));
  remedy?.focus();
}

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
