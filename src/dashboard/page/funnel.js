// How many documents got through each stage, which conditions removed a join's pairs, and each step's rows.

import { bar, card, html, key } from "./dom.js";
import { count, counted, percent } from "./format.js";
import { inputTone } from "./tones.js";

/** @import { Input, Section, Step } from "./state.js" */

/** What is left after each way of being dropped. */
const STAGES = /** @type {const} */ ([
  ["valid", "rejected"],
  ["kept", "filtered"],
  ["on time", "late"],
  ["passed", "duplicates"],
]);

/**
 * @param {string} name
 * @param {[left: number, lost: number, whole: number]} counts
 * @param {string} [remark]
 * @param {string} [classes]
 */
function stage(name, [left, lost, whole], remark = "", classes = "") {
  const parts = [
    bar(left / (whole || 1), lost / (whole || 1)),
    html("b", "", count(left)),
    html("span", "remark", remark),
  ];
  return html("div", `stage ${classes}`, html("span", "", name), ...parts);
}

/** @param {Input} input @param {string} tone */
function inputFunnel({ role, counts, unreadable }, tone) {
  const element = html(
    "div",
    `funnel ${tone}`,
    html("h3", "", key(tone, role)),
    stage("read", [counts.read, 0, counts.read]),
  );
  let left = counts.read;
  for (const [name, fate] of STAGES) {
    const lost = counts[fate];
    left -= lost;
    const classes = fate === "rejected" || fate === "late" ? "fault" : "";
    element.append(stage(name, [left, lost, counts.read], lost ? `−${count(lost)} ${fate}` : "", classes));
  }
  for (const [path, values] of Object.entries(unreadable))
    element.append(html("p", "aside bad", `${counted(values, "unreadable value")} at ${path}`));
  return element;
}

/** In a join that has no match, the condition that leaves nothing stands out. @param {Step} step */
function conditions({ candidates, matches, feeds }) {
  if (!candidates) return [];
  const sides = candidates.sides.flatMap(({ seen, removed }, side) => {
    const why = "lack what is compared, or fail a condition on their own side";
    const classes = removed === seen ? "aside bad strong" : "aside remark";
    return removed ? html("p", classes, `${percent(removed, seen)} of the documents of ${feeds[side]} ${why}`) : [];
  });
  let left = candidates.checks.reduce((all, check) => all + check.removed, candidates.passed);
  if (left === 0) return sides;
  const stages = [stage("pairs tried", [left, 0, left], "a sample")];
  for (const { name, removed } of candidates.checks) {
    const before = left;
    left -= removed;
    const isFatal = matches === 0 && before > 0 && left === 0;
    const remark = isFatal
      ? `removes all ${count(removed)}`
      : removed
        ? `−${count(removed)} (${percent(removed, before)})`
        : "";
    stages.push(stage(name, [left, removed, before], remark, isFatal ? "fatal tone-bad" : ""));
  }
  return [...sides, ...stages];
}

/** @param {Step} step @param {number} whole */
function stepFunnel(step, whole) {
  const { title, feeds, rows, matches, output } = step;
  const route = `${feeds.join(" and ")}${output ? ` → ${output.name}` : ""}`;
  const sampled = conditions(step);
  return html(
    "div",
    "funnel tone-rows",
    html("h3", "", key("tone-rows", title), html("span", "remark", route)),
    sampled.length ? html("div", "funnel sampled tone-plain", ...sampled) : "",
    matches === null ? "" : stage("matches", [matches, 0, whole]),
    stage("rows", [rows, 0, whole]),
  );
}

/** @returns {Section} */
export function funnel() {
  const body = html("div", "funnels");
  return {
    element: card("Stages", "since the start", body),
    show(state) {
      const { inputs, steps } = state;
      const whole = Math.max(
        ...inputs.map((input) => input.counts.passed),
        ...steps.flatMap((step) => [step.rows, step.matches ?? 0]),
      );
      body.replaceChildren(
        ...inputs.map((input, index) => inputFunnel(input, inputTone(state, index))),
        ...steps.map((step) => stepFunnel(step, whole)),
      );
    },
  };
}
