// Asks the job for its state every second, and shows that to each section.

import { html } from "./dom.js";
import { duration, moment } from "./format.js";
import { funnel } from "./funnel.js";
import { map } from "./map.js";
import { processes, sources, totals } from "./overview.js";
import { lostContact, standing } from "./status.js";
import { staleness, views } from "./stored.js";
import { messages, rejects, rows } from "./tables.js";
import { columns, health } from "./trends.js";

/** @import { State } from "./state.js" */

/** The page from top to bottom. Sections in one list stand side by side where there is room. */
const LAYOUT = [
  [totals()],
  [sources()],
  [processes()],
  [views(), staleness()],
  [funnel(), map()],
  [health()],
  [columns()],
  [rows()],
  [rejects()],
  [messages()],
];

const ASK_EVERY_MS = 1000;
/** An answer that takes longer is told of, and one that takes far longer is given up. */
const [SLOW_MS, PATIENCE_MS] = [2000, 15_000];
/** An ending job waits a moment for the pages that it knows by this. */
const PAGE = Math.floor(Math.random() * 2 ** 32);

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const span = /** @type {HTMLSelectElement} */ (byId("span"));

/** @type {State | undefined} */
let latest;
/** When that came, by this machine's clock. @type {number | undefined} */
let contactMs;
/** While the page is paused, when its figures came. @type {number | undefined} */
let pausedMs;
/** Whether a job with another token has taken the port. */
let isReplaced = false;

/** @param {import("./status.js").Standing} standing */
function announce({ tone, status, notices }) {
  const all = pausedMs ? [...notices, `The page is paused, with the figures from ${moment(pausedMs)}.`] : notices;
  const notice = byId("notice");
  // A screen reader speaks at every change.
  if (byId("status").textContent !== status) byId("status").textContent = status;
  if (notice.textContent !== all.join("")) notice.replaceChildren(...all.map((text) => html("p", "", text)));
  byId("status").className = notice.className = `tone-${tone}`;
  notice.hidden = all.length === 0;
  document.title = `${status} · docjoin`;
}

/** @param {State} state */
function show(state) {
  const age = duration(Math.max(state.now_ms - state.started_ms, 0) / 1000);
  byId("age").textContent = state.status === "running" ? `up ${age}` : `ran for ${age}`;
  announce(standing(state));
  if (!pausedMs) for (const section of LAYOUT.flat()) section.show(state);
}

/** @param {boolean} isRefused */
function missAnswer(isRefused) {
  span.disabled = true;
  if (latest && latest.status !== "running") return;
  if (latest?.is_stopping && isRefused) {
    latest = { ...latest, status: "stopped" };
    return show(latest);
  }
  byId("age").textContent = "";
  announce(lostContact(isRefused, contactMs));
}

async function ask() {
  /** @type {State} */
  let state;
  const [slow, before] = [setTimeout(missAnswer, SLOW_MS, false), latest];
  try {
    // The page's own query holds the token.
    const address = `state/${span.value}${location.search}&page=${PAGE}&shapes=${before?.map.shapes_version ?? ""}`;
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (response.status === 403) {
      isReplaced = true;
      const notices = ["Another job has this port now. Open the address that it printed."];
      return announce({ tone: "bad", status: "Replaced", notices });
    }
    state = await response.json();
  } catch (error) {
    return missAnswer(!(error instanceof DOMException));
  } finally {
    clearTimeout(slow);
  }
  // Another run with the same token has the port now, and may have other inputs and outputs.
  if (latest && latest.started_ms !== state.started_ms) return location.reload();
  for (const [index, layer] of state.map.layers.entries()) layer.shapes ??= before?.map.layers[index]?.shapes ?? [];
  [latest, contactMs, span.disabled] = [state, Date.now(), false];
  show(state);
}

byId("sections").append(...LAYOUT.map((sections) => html("div", "row", ...sections.map((section) => section.element))));
span.addEventListener("change", ask);
byId("pause").addEventListener("click", () => {
  pausedMs = pausedMs ? undefined : contactMs;
  byId("pause").textContent = pausedMs ? "Resume" : "Pause";
  if (latest && (latest.status !== "running" || !span.disabled)) show(latest);
});
while (!isReplaced) {
  await ask();
  byId("sections").classList.toggle("ready", latest !== undefined);
  await new Promise((resolve) => setTimeout(resolve, ASK_EVERY_MS));
}
