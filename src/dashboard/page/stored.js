// The warehouse: which view reads which table, and how stale each is.

import { chart } from "./chart.js";
import { card, html, inputTone, svg } from "./dom.js";
import { clock, measure, SECONDS } from "./format.js";

/** @import { Section, Stored } from "./state.js" */

const [WIDTH_PX, HEIGHT_PX, GAP_X_PX, GAP_Y_PX] = [150, 60, 32, 10];
const NAME_CHARS = 17;
const REFRESH = { load: "loaded", partitions: "by partition", full: "in full" };

/** Each table stands one column after its furthest source. @param {Stored[]} tables */
function arrange(tables) {
  /** @type {{ table: Stored, column: number, x: number, y: number }[]} */
  const boxes = [];
  for (const table of tables) {
    const column = Math.max(0, ...table.sources.map((source) => (boxes[source]?.column ?? 0) + 1));
    const row = boxes.filter((box) => box.column === column).length;
    boxes.push({ table, column, x: 1 + column * (WIDTH_PX + GAP_X_PX), y: 1 + row * (HEIGHT_PX + GAP_Y_PX) });
  }
  return boxes;
}

/** @param {Stored} table */
function standing({ staleness_s: stalenessS, is_updating: isUpdating }) {
  if (stalenessS === null) return "fresh";
  return `${measure(stalenessS, SECONDS)} stale${isUpdating ? ", updating" : ""}`;
}

/** @returns {Section} */
export function views() {
  const box = html("div", "graph");
  box.tabIndex = 0;
  const element = card("Stored tables", "each view to the right of what it reads", box);
  return {
    element,
    show({ stored }) {
      element.hidden = stored.length === 0;
      if (element.hidden) return;
      const boxes = arrange(stored);
      const width = Math.max(...boxes.map(({ x }) => x)) + WIDTH_PX + 1;
      const height = Math.max(...boxes.map(({ y }) => y)) + HEIGHT_PX + 1;
      // It shrinks a little to fit, and past that it scrolls.
      const scale = Math.min(1, Math.max(0.75, box.clientWidth / width));
      const size = { width: Math.floor(width * scale), height: height * scale, viewBox: `0 0 ${width} ${height}` };
      const picture = svg("svg", { ...size, role: "img", "aria-label": "The graph of tables and views" });
      for (const { table, x, y } of boxes) {
        for (const from of table.sources.flatMap((source) => boxes[source] ?? [])) {
          const [startX, startY, endY] = [from.x + WIDTH_PX, from.y + HEIGHT_PX / 2, y + HEIGHT_PX / 2];
          const bendX = x - GAP_X_PX / 2;
          const bend = `C${bendX},${startY} ${bendX},${endY} ${x},${endY}`;
          picture.append(svg("path", { d: `M${startX},${startY} H${x - GAP_X_PX} ${bend}` }));
        }
      }
      boxes.forEach(({ table, x, y }, index) => {
        const name = table.name.length > NAME_CHARS ? `${table.name.slice(0, NAME_CHARS - 1)}…` : table.name;
        picture.append(
          svg(
            "g",
            { class: inputTone(index), transform: `translate(${x},${y})` },
            svg("title", {}, `${table.name} reflects what had arrived by ${clock(table.freshness_ms)}`),
            svg("rect", { width: WIDTH_PX, height: HEIGHT_PX, rx: 6 }),
            svg("text", { class: "name", x: 10, y: 18 }, name),
            svg("text", { x: 10, y: 35 }, `${REFRESH[table.refresh]}, priority ${table.priority}`),
            svg("text", { class: table.staleness_s === null ? "fresh" : "stale", x: 10, y: 51 }, standing(table)),
          ),
        );
      });
      box.replaceChildren(picture);
    },
  };
}

/** @returns {Section} */
export function staleness() {
  const plot = chart({ label: "Staleness over time", empty: "", units: SECONDS, fromZero: true });
  const element = card("Staleness", "since the oldest batch that a table lacks arrived", plot.element);
  return {
    element,
    show({ stored, history }) {
      element.hidden = stored.length === 0;
      const lines = stored.map(({ name }, index) => ({
        name,
        tone: inputTone(index),
        samples: history.map((moment) => ({ timeMs: moment.time_ms, value: moment.staleness_s[index] ?? 0 })),
      }));
      plot.show(lines, history);
    },
  };
}
