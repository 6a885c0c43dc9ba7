// Says in words how the job stands, and what is wrong with it.

import { counted, duration, moment } from "./format.js";

/** @import { State } from "./state.js" */
/** @typedef {{ tone: "good" | "warn" | "bad" | "plain", status: string, notices: string[] }} Standing */

const BLOCKED_AFTER_S = 3;

/** The outputs that have not taken their place, and never will in this run. @param {State} state */
export const unfinished = ({ status, steps }) =>
  status === "stopped" || status === "failed"
    ? steps.flatMap(({ output }) => (output?.appears_at_end ? output : []))
    : [];

/** @param {State} state */
function leftAsItWas(state) {
  const fate = state.has_checkpoints ? "the same command goes on from the last checkpoint" : "they are discarded";
  return unfinished(state).map(
    ({ name, written }) =>
      `${name} was left as it was, since it is replaced only when the job finishes. The job had made ${counted(written, "row")}; ${fate}.`,
  );
}

/** What keeps a running job from going on. @param {State} state */
function obstacles({ inputs, steps, obstacle }) {
  const servers = [...inputs, ...steps.flatMap((step) => step.output ?? [])];
  const found = servers.flatMap(({ name, absence }) =>
    absence ? `${name} has not answered for ${duration(absence.for_s)}: ${absence.cause}` : [],
  );
  if (obstacle) {
    const time = duration(obstacle.for_s);
    const why =
      obstacle.kind === "lock"
        ? `Another client has had the warehouse locked for ${time}`
        : `A write to the warehouse has been under way for ${time}. Unless that is a large refresh, another client has a table locked`;
    found.push(`${why}. Rows wait and tables go stale until that ends.`);
  }
  return [...new Set(found)];
}

/** @param {State} state @returns {Standing} */
export function standing(state) {
  const [time, { diagnosis }] = [moment(state.now_ms), state];
  if (state.status === "finished") {
    const notices = [`The job finished at ${time}. These are its final figures.`, ...diagnosis];
    return { tone: diagnosis.length ? "warn" : "plain", status: "Finished", notices };
  }
  if (state.status === "stopped") {
    const notices = [`The job was stopped at ${time}.`, ...leftAsItWas(state), ...diagnosis];
    return { tone: "warn", status: "Stopped", notices };
  }
  if (state.status === "failed")
    return {
      tone: "bad",
      status: "Failed",
      notices: [`The job failed at ${time}: ${state.error}`, ...leftAsItWas(state)],
    };
  if (state.is_stopping) return { tone: "warn", status: "Stopping", notices: [] };
  const found = obstacles(state);
  if (found.length) return { tone: "bad", status: "Held up", notices: [...found, ...diagnosis] };
  if (state.silent_s >= BLOCKED_AFTER_S) {
    const since = moment(state.now_ms - state.silent_s * 1000);
    const why = "It is waiting for an output or a server, or is in one long step.";
    return {
      tone: "warn",
      status: "Waiting",
      notices: [`The job has not reported since ${since}. ${why}`, ...diagnosis],
    };
  }
  return { tone: diagnosis.length ? "warn" : "good", status: "Running", notices: diagnosis };
}

/**
 * @param {boolean} isRefused Whether nothing listens any longer, as against not answering.
 * @param {number | undefined} contactMs When the last answer came.
 * @returns {Standing}
 */
export function lostContact(isRefused, contactMs) {
  const why = isRefused
    ? "The job has ended, or cannot be reached."
    : "The job does not answer: it is paused, or cannot be reached.";
  const last = contactMs ? ` The last contact was at ${moment(contactMs)}.` : "";
  return {
    tone: "bad",
    status: isRefused ? "Gone away" : "No answer",
    notices: [`${why}${last} This page keeps trying.`],
  };
}
