// Asks the job for its state every second, and shows that to each section.

import { html } from "./dom.js";
import { clock, duration } from "./format.js";
import { funnel } from "./funnel.js";
import { map } from "./map.js";
import { staleness, views } from "./stored.js";
import { messages, rejects, rows } from "./tables.js";
import { columns, health, totals } from "./trends.js";

/** @import { State } from "./state.js" */

/** The page from top to bottom. Sections in one list stand side by side where there is room. */
const LAYOUT = [
  [totals()],
  [views(), staleness()],
  [funnel(), map()],
  [health()],
  [columns()],
  [rows()],
  [rejects()],
  [messages()],
];

const ASK_EVERY_MS = 1000;
const PATIENCE_MS = 10_000;
const BLOCKED_AFTER_S = 3;
/** An ending job waits a moment for the pages that it knows by this. */
const PAGE = Math.floor(Math.random() * 2 ** 32);

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const span = /** @type {HTMLSelectElement} */ (byId("span"));

/** @type {State | undefined} */
let latest;
let isPaused = false;
/** Whether a job with another token has taken the port. */
let isReplaced = false;

/** @param {"good" | "warn" | "bad" | "plain"} tone @param {string} status @param {string} notice */
function announce(tone, status, notice) {
  // A screen reader speaks at every change.
  if (byId("status").textContent !== status) byId("status").textContent = status;
  if (byId("notice").textContent !== notice) byId("notice").textContent = notice;
  byId("status").className = byId("notice").className = `tone-${tone}`;
  byId("notice").hidden = !notice;
  document.title = `${status} · docjoin`;
}

/** @param {State} state */
function show(state) {
  const [age, time] = [duration((state.now_ms - state.started_ms) / 1000), clock(state.now_ms)];
  byId("age").textContent = state.status === "running" ? `up ${age}` : `ran for ${age}`;
  span.disabled = state.status !== "running";
  if (state.status === "finished")
    announce("plain", "Finished", `The job finished at ${time}. These are its final figures.`);
  else if (state.status === "stopped")
    announce("warn", "Stopped", `The job was stopped at ${time}. These are its final figures.`);
  else if (state.status === "failed") announce("bad", "Failed", `The job failed at ${time}: ${state.error}`);
  else if (state.silent_s < BLOCKED_AFTER_S) announce("good", "Running", "");
  else
    announce(
      "warn",
      "Waiting",
      `The job has not reported since ${clock(state.now_ms - state.silent_s * 1000)}. It is waiting for an output or a server, or is in one long step.`,
    );
  if (!isPaused || state.status !== "running") for (const section of LAYOUT.flat()) section.show(state);
}

async function ask() {
  /** @type {State} */
  let state;
  try {
    // The page's own query holds the token.
    const address = `state/${span.value}${location.search}&page=${PAGE}`;
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (response.status === 403) {
      isReplaced = true;
      return announce("bad", "Replaced", "Another job has this port now. Open the address that it printed.");
    }
    state = await response.json();
  } catch {
    if (latest && latest.status !== "running") return;
    const since = latest ? ` These are its figures from ${clock(latest.now_ms)}.` : "";
    return announce(
      "bad",
      "Gone away",
      `The job does not answer: it has ended, or cannot be reached.${since} This page keeps trying.`,
    );
  }
  // Another run with the same token has the port now, and may have other inputs and outputs.
  if (latest && latest.started_ms !== state.started_ms) return location.reload();
  latest = state;
  show(state);
}

byId("sections").append(...LAYOUT.map((sections) => html("div", "row", ...sections.map((section) => section.element))));
span.addEventListener("change", ask);
byId("pause").addEventListener("click", () => {
  isPaused = !isPaused;
  byId("pause").textContent = isPaused ? "Resume" : "Pause";
});
while (!isReplaced) {
  await ask();
  byId("sections").classList.toggle("ready", latest !== undefined);
  await new Promise((resolve) => setTimeout(resolve, ASK_EVERY_MS));
}
