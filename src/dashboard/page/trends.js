// What is drawn from the history: totals, rates, lag, state and numeric columns.

import { chart } from "./chart.js";
import { card, html, inputTone } from "./dom.js";
import { BYTES, count, measure, rate, SECONDS } from "./format.js";

/** @import { Moment, Section } from "./state.js" */

/** @param {Moment} moment */
const readInAll = (moment) => moment.read.reduce((sum, read) => sum + read, 0);

/** @param {Moment[]} history @param {(moment: Moment) => number} total */
function perSecond(history, total) {
  return history.flatMap((moment, index) => {
    // The present may be too close to the point before it to give a rate.
    const before = history
      .slice(Math.max(0, index - 2), index)
      .findLast((other) => moment.time_ms - other.time_ms >= 1000);
    if (!before) return [];
    return [
      { timeMs: moment.time_ms, value: ((total(moment) - total(before)) * 1000) / (moment.time_ms - before.time_ms) },
    ];
  });
}

/** @param {Moment[]} history @param {(moment: Moment) => number | null | undefined} gauge */
function levels(history, gauge) {
  return history.flatMap((moment) => {
    const value = gauge(moment);
    return typeof value === "number" ? [{ timeMs: moment.time_ms, value }] : [];
  });
}

/** @returns {Section} */
export function totals() {
  const element = html("div", "totals");
  /** @param {string} title @param {string} figure @param {string} remark */
  const tile = (title, figure, remark) =>
    html("section", "card", html("h2", "", title), html("p", "figure", figure), html("p", "remark", remark));
  return {
    element,
    show({ history, status, share_read: shareRead }) {
      const now = history.at(-1);
      if (!now) return;
      /** @param {string} title @param {(moment: Moment) => number} total @param {string} [more] */
      const counter = (title, total, more = "") =>
        tile(
          title,
          count(total(now)),
          status === "running" ? rate(perSecond(history, total).at(-1)?.value ?? 0) + more : "in all",
        );
      const peakBytes = Math.max(...history.map((moment) => moment.state_bytes));
      element.replaceChildren(
        counter("Documents read", readInAll, shareRead === null ? "" : `, ${Math.floor(shareRead * 100)}% done`),
        counter("Rows written", (moment) => moment.rows),
        counter("Rejected or late", (moment) => moment.dropped),
        tile("State in memory", measure(now.state_bytes, BYTES), `recent peak ${measure(peakBytes, BYTES)}`),
      );
    },
  };
}

/** @returns {Section} */
export function health() {
  const rates = chart({ label: "Rates over time", empty: "No rate is known yet.", fromZero: true });
  const empty = "No input has a watermark. That takes --time and --lateness.";
  const lags = chart({ label: "Watermark lag over time", empty, units: SECONDS });
  const state = chart({ label: "State over time", empty: "", units: BYTES, fromZero: true });
  return {
    element: html(
      "div",
      "trio",
      card("Rates", "per second", rates.element),
      card("Watermark lag", "behind the clock", lags.element),
      card("State", "in memory", state.element),
    ),
    show({ history, inputs }) {
      /** @param {(index: number) => import("./chart.js").Sample[]} samples */
      const byInput = (samples) =>
        inputs.map((input, index) => ({ name: input.role, tone: inputTone(index), samples: samples(index) }));
      const dropped = history.at(-1)?.dropped ? perSecond(history, (moment) => moment.dropped) : [];
      rates.show(
        [
          ...byInput((index) => perSecond(history, (moment) => moment.read[index] ?? 0)),
          { name: "rows", tone: "tone-rows", samples: perSecond(history, (moment) => moment.rows) },
          { name: "rejected or late", tone: "tone-bad", samples: dropped },
        ],
        history,
      );
      lags.show(
        byInput((index) => levels(history, (moment) => moment.lags_s[index])),
        history,
      );
      state.show(
        [{ name: "all steps", tone: "tone-plain", samples: levels(history, (moment) => moment.state_bytes) }],
        history,
      );
    },
  };
}

/** @returns {Section} */
export function columns() {
  const grid = html("div", "multiples");
  const element = card("Numeric columns", "mean and range of the sampled rows, as they were written", grid);
  /** The server only ever adds series. @type {ReturnType<typeof chart>[]} */
  const charts = [];
  return {
    element,
    show({ history, series, steps }) {
      element.hidden = series.length === 0;
      const hasSeveralOutputs = steps.filter((step) => step.output).length > 1;
      series.forEach(({ step, column }, index) => {
        const name = hasSeveralOutputs ? `${steps[step]?.output?.name}: ${column}` : column;
        if (!charts[index]) {
          charts[index] = chart({
            label: `${name} over time`,
            empty: `${name} has had no value in this time.`,
            heightPx: 110,
          });
          grid.append(charts[index].element);
        }
        const samples = history.flatMap((moment) => {
          const spread = moment.series[index];
          return spread ? [{ timeMs: moment.time_ms, low: spread[0], value: spread[1], high: spread[2] }] : [];
        });
        charts[index].show([{ name, tone: "tone-rows", samples }], history);
      });
    },
  };
}
