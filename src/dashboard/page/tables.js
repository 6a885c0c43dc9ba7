// The latest rows, rejects and warnings.

import { card, html } from "./dom.js";
import { count } from "./format.js";

/** @import { Section } from "./state.js" */

/** A table in a box that keeps its scroll position, and any selection while nothing changes. @param {string} empty */
function table(empty) {
  const element = html("div", "scroll");
  element.tabIndex = 0;
  let shown = "";
  return {
    element,
    /** @param {string[]} columns @param {string[][]} rows @param {string[]} classes For each column. */
    show(columns, rows, classes) {
      const content = JSON.stringify([columns, rows]);
      if (content === shown) return;
      shown = content;
      /** @param {"th" | "td"} tag @param {string[]} cells */
      const line = (tag, cells) => html("tr", "", ...cells.map((cell, index) => html(tag, classes[index], cell)));
      const body = html("tbody", "", ...rows.map((cells) => line("td", cells)));
      element.replaceChildren(
        rows.length ? html("table", "", html("thead", "", line("th", columns)), body) : html("p", "empty", empty),
      );
    },
  };
}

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
          tables[step] = table("No row has been written yet.");
          element.append(card("Latest rows", `to ${output.name}, sampled when they come fast`, tables[step].element));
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
    element: card("Latest rejects", "--rejects FILE keeps them all", list.element),
    show(state) {
      const cells = state.rejects.map((reject) => [reject.spot, reject.reason, reject.message, reject.document]);
      list.show(["where", "reason", "why", "document"], cells, ["", "bad", "prose", "prose code"]);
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
