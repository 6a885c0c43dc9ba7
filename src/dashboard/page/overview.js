// The job at a glance: its totals, how each source stands, and each process's share.

import { bar, card, html, table } from "./dom.js";
import { BYTES, count, duration, measure, moment, percent, rate } from "./format.js";
import { unfinished } from "./status.js";

/** @import { Input, Section, State } from "./state.js" */

/** @param {number[]} values */
const sum = (values) => values.reduce((all, value) => all + value, 0);

/** @param {string} title @param {string} figure @param {(Node | string)[]} remarks */
function tile(title, figure, ...remarks) {
  const large = html("p", "figure", figure);
  // A long figure shrinks to fit its tile.
  large.style.setProperty("--characters", String(figure.length));
  const small = remarks.map((remark) => (typeof remark === "string" ? html("p", "remark", remark) : remark));
  return html("section", "card", html("h2", "", title), large, ...small);
}

/** The latest rate of some measures together. @param {State} state @param {string[]} names */
function pace({ status, history }, ...names) {
  if (status !== "running") return "in all";
  return rate(sum(names.map((name) => history.measures[name]?.findLast((spread) => spread)?.[1] ?? 0)));
}

/** @param {State} state */
function rowsTile(state) {
  const outputs = state.steps.flatMap(({ rows, output }) => (output ? { rows, ...output } : []));
  const [written, lost] = [outputs, unfinished(state)].map((all) => sum(all.map((output) => output.written)));
  const waiting = sum(outputs.map((output) => Math.max(0, output.rows - output.written)));
  const isDraft = state.status === "running" && outputs.some((output) => output.appears_at_end);
  return tile(
    "Rows written",
    count((written ?? 0) - (lost ?? 0)),
    unfinished(state).length ? "the output was left as it was" : pace(state, "rows_per_s"),
    waiting ? `${count(waiting)} more wait for the warehouse` : isDraft ? "the file appears at the end" : "",
  );
}

/** @param {State} state */
function memoryTile({ memory }) {
  /** @param {number} size */
  const bytes = (size) => measure(size, BYTES);
  const gauge = bar(Math.min(1, memory.state_bytes / memory.budget_bytes));
  gauge.classList.add("thin", memory.has_spilled ? "tone-warn" : "tone-plain");
  return tile(
    "State in memory",
    bytes(memory.state_bytes),
    gauge,
    `of a budget of ${bytes(memory.budget_bytes)}${memory.has_spilled ? "; more is on disk" : ""}`,
    `peak ${bytes(memory.peak_bytes)}${memory.resident_bytes ? `; the process has ${bytes(memory.resident_bytes)}` : ""}`,
  );
}

/** @param {State} state */
function checkpointTile({ checkpoint_age_s: ageS, status }) {
  if (ageS === null) return tile("Last checkpoint", "none yet");
  return tile(
    "Last checkpoint",
    duration(ageS),
    status === "running" ? "ago; an idle job takes none" : "before the end",
  );
}

/** @returns {Section} */
export function totals() {
  const element = html("div", "totals");
  return {
    element,
    show(state) {
      const { inputs, share_read: shareRead } = state;
      const done = shareRead === null || state.status === "finished" ? "" : `${Math.floor(shareRead * 100)}% done`;
      const readPace = pace(state, ...inputs.map((_, index) => `read_per_s/${index}`));
      const dropped = sum(inputs.map(({ counts }) => counts.rejected + counts.late));
      element.replaceChildren(
        tile("Documents read", count(sum(inputs.map(({ counts }) => counts.read))), readPace, done),
        rowsTile(state),
        tile("Rejected or late", count(dropped), pace(state, "dropped_per_s")),
        memoryTile(state),
        state.has_checkpoints ? checkpointTile(state) : "",
      );
    },
  };
}

/** @param {Input} input @param {boolean} isRunning */
function connection({ absence, has_ended: hasEnded, is_table: isTable, is_server: isServer, ...input }, isRunning) {
  if (absence) return `no answer for ${duration(absence.for_s)}`;
  if (hasEnded) return isTable ? "loaded" : "read to its end";
  if (!isRunning) return "closed";
  if (input.unread_bytes) return `${measure(input.unread_bytes, BYTES)} to go`;
  return isServer ? "connected" : "open";
}

/** @param {Input} input */
function watermark({ watermark_ms: timeMs, has_ended: hasEnded, has_watermark: hasOne, holds_watermark: holds }) {
  if (hasEnded || (!hasOne && !holds)) return "";
  const time = timeMs === null ? (hasOne ? "none yet" : "none without --lateness") : moment(timeMs);
  return holds ? `${time}; holds the job back` : time;
}

/** @returns {Section} */
export function sources() {
  const list = table("");
  return {
    element: card("Sources", "lag is how far the newest event time is behind the clock", list.element),
    show({ inputs, status }) {
      /** @param {Input} input */
      const cells = (input) => [
        input.role,
        `${input.name} (${input.kind}${input.is_table ? ", a table" : ""})`,
        connection(input, status === "running"),
        input.has_ended || input.is_table
          ? ""
          : input.silent_s === null
            ? "nothing yet"
            : `${duration(input.silent_s)} ago`,
        input.has_ended || input.lag_s === null ? "" : duration(input.lag_s),
        watermark(input),
      ];
      list.show(["input", "source", "connection", "last data", "lag", "watermark"], inputs.map(cells), [
        "strong",
        "wrap",
      ]);
    },
  };
}

/** @returns {Section} */
export function processes() {
  const list = table("");
  const element = card("Processes", "each one's share; the rest of the page is of this process alone", list.element);
  return {
    element,
    show({ processes }) {
      element.hidden = processes.length === 0;
      /** @param {"documents" | "rows" | "state_bytes"} field @param {number} rank @param {(value: number) => string} spell */
      function share(field, rank, spell) {
        const values = processes.map((process) => process[field]);
        return `${spell(values[rank] ?? 0)} (${percent(values[rank] ?? 0, sum(values))})`;
      }
      const cells = processes.map(({ host, is_own: isOwn }, rank) => [
        String(rank),
        isOwn ? `${host} (this one)` : host,
        share("documents", rank, count),
        share("rows", rank, count),
        share("state_bytes", rank, (bytes) => measure(bytes, BYTES)),
      ]);
      list.show(["rank", "address", "documents", "rows", "state"], cells, [
        "strong",
        "wrap",
        "numeric",
        "numeric",
        "numeric",
      ]);
    },
  };
}
