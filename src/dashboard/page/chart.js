// A chart of lines over time. Its legend gives the latest values, or those under the pointer.

import { html, key, svg } from "./dom.js";
import { clock, multiples, number, roundStep, unitFor, withUnit } from "./format.js";

/** @import { History } from "./state.js" */

/** @typedef {{ timeMs: number, value: number, low: number, high: number }} Sample */
/** `measure` is its name in the history. @typedef {{ name: string, tone: string, measure: string }} Line */
/**
 * @typedef {object} Style
 * @property {string} label What a screen reader calls it.
 * @property {string} empty What it says with no samples.
 * @property {import("./format.js").Units} [units]
 * @property {boolean} [fromZero] Its legend then has each line's peak too.
 * @property {(value: number) => string} [spell] How the legend gives a value, if not as the axis does.
 * @property {number} [heightPx]
 */

const TIME_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];

/** An axis with round ends, in the unit that suits it. @param {Sample[]} samples @param {Style} style */
function valueAxis(samples, style) {
  const values = samples.flatMap((sample) => [sample.low, sample.high]);
  if (style.fromZero) values.push(0);
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (high - low <= Math.abs(high) * 1e-12) {
    const margin = Math.abs(high) / 10 || 4;
    [low, high] = [low === 0 ? 0 : low - margin, high + margin];
  }
  const [size, unit] = unitFor(Math.max(-low, high), style.units ?? []);
  const step = roundStep((high - low) / size / 4) * size;
  [low, high] = [Math.floor(low / step) * step, Math.ceil(high / step) * step];
  /** @param {number} value @param {number} precision */
  const spell = (value, precision) => withUnit(number(value / size, precision / size), unit);
  return { low, high, step, spell };
}

/** @param {Sample[]} samples @param {number} timeMs */
function nearest(samples, timeMs) {
  /** @param {Sample} sample */
  const gapMs = (sample) => Math.abs(sample.timeMs - timeMs);
  return samples.reduce((best, sample) => (gapMs(sample) < gapMs(best) ? sample : best));
}

/** @param {Style} style */
export function chart(style) {
  const [plot, legend] = [html("div", "plot"), html("div", "legend")];
  const heightPx = style.heightPx ?? 150;
  plot.style.height = `${heightPx}px`;
  /** @type {(Line & { samples: Sample[] })[]} */
  let lines = [];
  let [fromMs, untilMs] = [0, 0];
  /** @type {number | null} */
  let pointerPx = null;

  function draw() {
    if (lines.length === 0) {
      legend.replaceChildren();
      return plot.replaceChildren(html("p", "empty", style.empty));
    }
    const axis = valueAxis(
      lines.flatMap((line) => line.samples),
      style,
    );
    const ticks = multiples(axis.low, axis.high, axis.step);
    const left = 10 + 7 * Math.max(...ticks.map((tick) => axis.spell(tick, axis.step).length));
    const [right, top, bottom] = [Math.max(plot.clientWidth - 4, left + 1), 8, heightPx - 20];
    /** @param {number} timeMs */
    const x = (timeMs) => left + ((timeMs - fromMs) / (untilMs - fromMs)) * (right - left);
    /** @param {number} value */
    const y = (value) => bottom - ((value - axis.low) / (axis.high - axis.low)) * (bottom - top);
    const picture = svg("svg", { height: heightPx, role: "img", "aria-label": style.label });

    for (const tick of ticks) {
      picture.append(
        svg("line", { class: "rule", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
        svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, axis.spell(tick, axis.step)),
      );
    }
    const roughS = (((untilMs - fromMs) / 1000) * 70) / (right - left);
    const stepS = TIME_STEPS_S.find((step) => step >= roughS) ?? 86400;
    for (const timeMs of multiples(fromMs, untilMs, stepS * 1000).filter((timeMs) => x(timeMs) < right - 22)) {
      const text = clock(timeMs).slice(0, stepS < 60 ? 8 : 5);
      picture.append(svg("text", { x: x(timeMs), y: heightPx - 4, "text-anchor": "middle" }, text));
    }

    const share = pointerPx === null ? 1 : Math.min(1, Math.max(0, (pointerPx - left) / (right - left)));
    const readMs = fromMs + share * (untilMs - fromMs);
    legend.replaceChildren();
    for (const { name, tone, samples } of lines) {
      /** @param {(sample: Sample) => number} pick */
      const trace = (pick) => samples.map((sample) => `${x(sample.timeMs).toFixed(1)},${y(pick(sample)).toFixed(1)}`);
      const [highs, lows] = [trace((sample) => sample.high), trace((sample) => sample.low)];
      const read = nearest(samples, readMs);
      picture.append(
        svg("polygon", { class: `band ${tone}`, points: [...highs, ...lows.reverse()].join(" ") }),
        svg("polyline", { class: `line ${tone}`, points: trace((sample) => sample.value).join(" ") }),
        svg("circle", { class: `dot ${tone}`, cx: x(read.timeMs), cy: y(read.value), r: 3 }),
      );
      const spell = style.spell ?? ((value) => axis.spell(value, axis.step / 10));
      const entry = key(tone, name, spell(read.value));
      const peak = Math.max(...samples.map((sample) => sample.high));
      if (style.fromZero) entry.append(html("span", "remark", `peak ${spell(peak)}`));
      legend.append(entry);
    }
    if (pointerPx !== null) {
      picture.append(svg("line", { class: "cursor", x1: x(readMs), x2: x(readMs), y1: top, y2: bottom }));
      legend.append(html("span", "remark", clock(readMs)));
    }
    plot.replaceChildren(picture);
  }

  /** @param {number | null} atPx */
  function point(atPx) {
    pointerPx = atPx;
    draw();
  }
  plot.addEventListener("pointermove", (event) => point(event.clientX - plot.getBoundingClientRect().left));
  plot.addEventListener("pointerleave", () => point(null));
  new ResizeObserver(draw).observe(plot);

  return {
    element: html("div", "chart", plot, legend),
    /** @param {Line[]} all @param {History} history It gives every chart the same time axis. */
    show(all, { times_ms: timesMs, measures }) {
      /** @param {Line} line */
      const samples = (line) =>
        (measures[line.measure] ?? []).flatMap((spread, index) =>
          spread ? [{ timeMs: timesMs[index] ?? 0, low: spread[0], value: spread[1], high: spread[2] }] : [],
        );
      lines = all.map((line) => ({ ...line, samples: samples(line) })).filter((line) => line.samples.length > 0);
      untilMs = timesMs.at(-1) ?? 0;
      fromMs = Math.min(timesMs[0] ?? 0, untilMs - 5000);
      draw();
    },
  };
}
