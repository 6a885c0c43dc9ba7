// What is drawn from the history: rates, lag, state and numeric columns. A line is a mean, and its band the range.

import { chart } from "./chart.js";
import { card, html } from "./dom.js";
import { BYTES, duration, measure, number, SECONDS } from "./format.js";
import { inputTone } from "./tones.js";

/** @import { Section } from "./state.js" */

/** @returns {Section} */
export function health() {
  const rates = chart({
    label: "Rates over time",
    empty: "No rate is known yet.",
    fromZero: true,
    spell: (value) => number(value, value / 100),
  });
  const empty = "No input has a watermark. That takes --time and --lateness.";
  const lags = chart({ label: "Watermark lag over time", empty, units: SECONDS, fromZero: true, spell: duration });
  /** @param {number} bytes */
  const spell = (bytes) => measure(bytes, BYTES);
  const memory = chart({ label: "State over time", empty: "", units: BYTES, fromZero: true, spell });
  return {
    element: html(
      "div",
      "trio",
      card("Rates", "per second", rates.element),
      card("Watermark lag", "behind the clock", lags.element),
      card("State", "in memory", memory.element),
    ),
    show(state) {
      const { history, inputs } = state;
      /** @param {string} name */
      const byInput = (name) =>
        inputs.map(({ role }, index) => ({ name: role, tone: inputTone(state, index), measure: `${name}/${index}` }));
      const hasDropped = inputs.some(({ counts }) => counts.rejected + counts.late > 0);
      const dropped = hasDropped ? [{ name: "rejected or late", tone: "tone-bad", measure: "dropped_per_s" }] : [];
      rates.show(
        [...byInput("read_per_s"), { name: "rows", tone: "tone-rows", measure: "rows_per_s" }, ...dropped],
        history,
      );
      lags.show(byInput("lag_s"), history);
      memory.show([{ name: "all steps", tone: "tone-plain", measure: "state_bytes" }], history);
    },
  };
}

/** @returns {Section} */
export function columns() {
  const grid = html("div", "multiples");
  const element = card("Numeric columns", "mean and range, by time of writing", grid);
  /** The server only ever adds columns. @type {{ plot: ReturnType<typeof chart>, summary: HTMLElement }[]} */
  const parts = [];
  return {
    element,
    show({ history, columns, steps }) {
      element.hidden = columns.length === 0;
      const hasSeveralOutputs = steps.filter((step) => step.output).length > 1;
      columns.forEach(({ step, name: column, spread, is_sample: isSample }, index) => {
        const name = hasSeveralOutputs ? `${steps[step]?.output?.name}: ${column}` : column;
        if (!parts[index]) {
          const empty = `${name} has had no value in this time.`;
          parts[index] = {
            plot: chart({ label: `${name} over time`, empty, heightPx: 110 }),
            summary: html("p", "remark"),
          };
          grid.append(html("div", "", parts[index].plot.element, parts[index].summary));
        }
        const [least, mean, greatest] = spread.map((value) => number(value, Math.abs(value) / 1e9));
        const roughMean = number(
          spread[1],
          (spread[2] - spread[0]) / (isSample ? 100 : 1e4) || Math.abs(spread[1]) / 1e9,
        );
        parts[index].summary.textContent = isSample
          ? `In a random sample of the rows: mean about ${roughMean}, from ${least} to ${greatest}`
          : `In all the rows: mean ${least === greatest ? mean : roughMean}, from ${least} to ${greatest}`;
        parts[index].plot.show([{ name, tone: "tone-rows", measure: `column/${index}` }], history);
      });
    },
  };
}
