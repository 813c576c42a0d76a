// The audit and the ranking of unused columns. They take longer than a refit, so they follow it.

import { byId, folded, html, note, show } from "./dom.js";
import { drawSidebar, ranking, rankingProgress } from "./sidebar.js";
import { look, state } from "./store.js";

const PAUSE = 250; // milliseconds, in which a further change makes the work needless
let [reviewed, timer] = ["", 0];

/** @param {Child[]} children */
const showFindings = (...children) => show(byId("findings"), html("h3", {}, "Audit"), ...children);

/** @param {number} revision */
async function audit(revision) {
  const own = reviewed;
  const answer = await look("findings", { revision });
  if (own !== reviewed || revision !== state.revision) return;
  if ("refusal" in answer) return showFindings(note(`Nothing was checked. ${answer.refusal}`));
  const { findings, checks } = answer.result;
  const listed = checks.rows.map(([name, result, detail]) =>
    html("li", {}, `${name}: `, html("b", {}, result), detail && note(detail)),
  );
  showFindings(
    ...[...findings.items, ...answer.warnings].map((text) => html("p", { class: "caution" }, text)),
    findings.note && html("p", {}, findings.note),
    folded(checks.title, html("ul", {}, ...listed)),
  );
}

/** @param {number} revision */
async function rank(revision) {
  while (revision === state.revision) {
    const answer = await look("ranking", { revision });
    if (revision !== state.revision) return;
    if ("refusal" in answer) {
      rankingProgress.textContent = "not ranked";
      return;
    }
    const { gains, total } = answer.result;
    rankingProgress.textContent = gains.length < total ? `ranking ${gains.length} of ${total}` : "would add";
    if (gains.length === total) {
      Object.assign(ranking, { gains, revision });
      return drawSidebar();
    }
  }
}

/** What was found for an earlier model goes at once, so that it is never taken for this one's. */
export function reviewSoon() {
  const revision = state.revision;
  const subject = `${revision} by ${state.horizons}`;
  if (subject === reviewed) return;
  reviewed = subject;
  showFindings(html("p", { class: "note working" }, "Checking…"));
  rankingProgress.textContent = "ranking…";
  clearTimeout(timer);
  timer = setTimeout(() => Promise.all([audit(revision), rank(revision)]), PAUSE);
}
