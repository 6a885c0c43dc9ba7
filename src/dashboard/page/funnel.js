// How many documents got through each stage, and the rows that each step made of them.

import { card, html, inputTone, key } from "./dom.js";
import { count } from "./format.js";

/** @import { Input, Section, Step } from "./state.js" */

/** What is left after each way of being dropped. */
const STAGES = /** @type {const} */ ([
  ["valid", "rejected"],
  ["kept", "filtered"],
  ["on time", "late"],
  ["passed", "duplicates"],
]);

/** @param {string} name @param {number} left @param {number} lost @param {number} whole @param {HTMLElement} remark */
function stage(name, left, lost, whole, remark) {
  const [solid, faint] = [html("i"), html("i", "lost")];
  solid.style.width = `${(100 * left) / (whole || 1)}%`;
  faint.style.width = `${(100 * lost) / (whole || 1)}%`;
  return html(
    "div",
    "stage",
    html("span", "", name),
    html("span", "bar", solid, faint),
    html("b", "", count(left)),
    remark,
  );
}

/** @param {Input} input @param {number} index */
function inputFunnel({ role, name, counts, is_table: isTable, has_ended: hasEnded }, index) {
  const source = `${name}${isTable ? ", a table" : hasEnded ? ", ended" : ""}`;
  const element = html(
    "div",
    `funnel ${inputTone(index)}`,
    html("h3", "", key(inputTone(index), role), html("span", "remark", source)),
    stage("read", counts.read, 0, counts.read, html("span")),
  );
  let left = counts.read;
  for (const [stageName, fate] of STAGES) {
    const lost = counts[fate];
    const isFault = fate === "rejected" || fate === "late";
    left -= lost;
    element.append(
      stage(
        stageName,
        left,
        lost,
        counts.read,
        html("span", isFault ? "remark bad" : "remark", lost ? `−${count(lost)} ${fate}` : ""),
      ),
    );
  }
  return element;
}

/** @param {Step} step @param {string} name @param {number} whole */
function stepFunnel({ feeds, rows, matches, output }, name, whole) {
  const route = `${feeds.join(" and ")}${output ? ` → ${output.name}` : ""}`;
  return html(
    "div",
    "funnel tone-rows",
    html("h3", "", key("tone-rows", name), html("span", "remark", route)),
    matches === null ? "" : stage("matches", matches, 0, whole, html("span")),
    stage("rows", rows, 0, whole, html("span")),
  );
}

/** @returns {Section} */
export function funnel() {
  const body = html("div", "funnels");
  return {
    element: card("Stages", "since the start", body),
    show({ inputs, steps }) {
      const whole = Math.max(
        ...inputs.map((input) => input.counts.passed),
        ...steps.flatMap((step) => [step.rows, step.matches ?? 0]),
      );
      body.replaceChildren(
        ...inputs.map(inputFunnel),
        ...steps.map((step, index) =>
          stepFunnel(step, steps.length > 1 ? `step ${index + 1}: ${step.title}` : step.title, whole),
        ),
      );
    },
  };
}
