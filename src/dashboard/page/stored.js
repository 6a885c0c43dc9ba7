// The warehouse: which view reads which table, and how stale each is.

import { chart } from "./chart.js";
import { card, html, svg } from "./dom.js";
import { duration, moment, SECONDS } from "./format.js";
import { arrange, HEIGHT_PX, WIDTH_PX } from "./graph.js";
import { tone } from "./tones.js";

/** @import { Section, Stored } from "./state.js" */

const NAME_CHARS = 17;
const REFRESH = { load: "loaded", partitions: "by partition", full: "in full" };

/** @param {Stored} table */
function standing({ staleness_s: stalenessS, is_updating: isUpdating }) {
  if (stalenessS === null) return "fresh";
  return `${duration(stalenessS)} stale${isUpdating ? ", updating" : ""}`;
}

/** @param {Stored} table @param {string} own Its tone. @param {{ x: number, y: number }} corner */
function box(table, own, { x, y }) {
  const name = table.name.length > NAME_CHARS ? `${table.name.slice(0, NAME_CHARS - 1)}…` : table.name;
  return svg(
    "g",
    { class: own, transform: `translate(${x},${y})` },
    svg("title", {}, `${table.name} reflects what had arrived by ${moment(table.freshness_ms)}`),
    svg("rect", { width: WIDTH_PX, height: HEIGHT_PX, rx: 6 }),
    svg("text", { class: "name", x: 10, y: 18 }, name),
    svg("text", { x: 10, y: 35 }, `${REFRESH[table.refresh]}, priority ${table.priority}`),
    svg("text", { class: table.staleness_s === null ? "fresh" : "stale", x: 10, y: 51 }, standing(table)),
  );
}

/** @returns {Section} */
export function views() {
  const frame = html("div", "graph");
  frame.tabIndex = 0;
  const element = card("Stored tables", "an arrow has the colour of the table that is read", frame);
  return {
    element,
    show({ stored }) {
      element.hidden = stored.length === 0;
      if (element.hidden) return;
      const { width, height, boxes, edges } = arrange(stored.map((table) => table.sources));
      // A wide graph has its row to itself. It shrinks a little to fit, and past that it scrolls.
      element.style.flexBasis = `${Math.max(420, width + 34)}px`;
      const scale = Math.min(1, Math.max(0.85, frame.clientWidth / width));
      const size = { width: Math.floor(width * scale), height: height * scale, viewBox: `0 0 ${width} ${height}` };
      const arrows = edges.map(({ from, to, line, head }) =>
        svg(
          "g",
          { class: `edge ${tone(from, stored.length)}` },
          svg("title", {}, `${stored[to]?.name} reads ${stored[from]?.name}`),
          svg("path", { d: line }),
          svg("path", { class: "head", d: head }),
        ),
      );
      const tables = stored.map((table, index) =>
        box(table, tone(index, stored.length), boxes[index] ?? { x: 0, y: 0 }),
      );
      const attributes = { ...size, role: "img", "aria-label": "The graph of tables and views" };
      frame.replaceChildren(svg("svg", attributes, ...arrows, ...tables));
    },
  };
}

/** @returns {Section} */
export function staleness() {
  const plot = chart({ label: "Staleness over time", empty: "", units: SECONDS, fromZero: true, spell: duration });
  const element = card("Staleness", "since the oldest batch that a table lacks arrived", plot.element);
  return {
    element,
    show({ stored, history }) {
      element.hidden = stored.length === 0;
      plot.show(
        stored.map(({ name }, index) => ({ name, tone: tone(index, stored.length), measure: `staleness_s/${index}` })),
        history,
      );
    },
  };
}
