// The latest rows, rejects and warnings.

import { card, html, table } from "./dom.js";
import { count } from "./format.js";

/** @import { Section } from "./state.js" */

/** @returns {Section} */
export function rows() {
  const element = html("div", "stack");
  /** By step. @type {ReturnType<typeof table>[]} */
  const tables = [];
  return {
    element,
    show({ steps }) {
      steps.forEach(({ output }, step) => {
        if (!output) return;
        if (!tables[step]) {
          tables[step] = table("There has been no row yet.");
          element.append(card("Latest rows", `for ${output.name}`, tables[step].element));
        }
        const { columns, rows } = output.table;
        /** @param {number} index */
        const isNumeric = (index) => rows.every((row) => !Number.isNaN(Number(row.cells?.[index] ?? 0)));
        tables[step].show(
          ["#", ...columns],
          rows.map(({ number, cells }) => [
            count(number),
            ...(cells ?? ["(too large to show)"]).map((cell) => cell ?? ""),
          ]),
          ["numeric remark", ...columns.map((_, index) => (isNumeric(index) ? "numeric" : ""))],
        );
      });
    },
  };
}

/** @returns {Section} */
export function rejects() {
  const list = table("No document has been rejected or late.");
  return {
    element: card("Latest rejects", "the last five for each reason; --rejects FILE keeps them all", list.element),
    show(state) {
      const cells = state.rejects.flatMap(({ reason, count: all, latest }) =>
        latest.map(({ spot, message, document }) => [`${reason} (${count(all)})`, spot, message, document]),
      );
      list.show(["reason", "where", "why", "document"], cells, ["bad", "", "prose", "prose code"]);
    },
  };
}

/** @returns {Section} */
export function messages() {
  const list = table("");
  const element = card("Warnings and notes", "as on stderr", list.element);
  return {
    element,
    show(state) {
      element.hidden = state.messages.length === 0;
      list.show(
        ["level", "message"],
        state.messages.map(({ level, text }) => [level, text]),
        ["remark", "prose"],
      );
    },
  };
}
