// Lays out a graph from left to right, so that no edge passes behind a box.

export const [WIDTH_PX, HEIGHT_PX] = [150, 60];
const [GAP_X_PX, GAP_Y_PX, LANE_PX] = [56, 12, 4];

/**
 * A box, or the lane that one edge takes through a column between its ends.
 * @typedef {{ node: number | null, column: number, sources: Slot[], readers: Slot[], top: number, height: number }} Slot
 */

/** @param {Slot} slot */
const middle = (slot) => slot.top + slot.height / 2;
/** @param {Slot} slot */
const left = (slot) => 1 + slot.column * (WIDTH_PX + GAP_X_PX);

/** Where the edge to `other` meets the slot. Its edges are spread out, in the order of their other ends.
 * @param {Slot} slot @param {Slot[]} others @param {Slot} other */
function port(slot, others, other) {
  const rank = others.toSorted((a, b) => middle(a) - middle(b)).indexOf(other);
  return slot.top + (slot.height * (rank + 1)) / (others.length + 1);
}

/** Puts each slot as near as it can to the middle of its sources. @param {Slot[]} column */
function stack(column) {
  /** @param {Slot} slot */
  const wanted = (slot) => slot.sources.reduce((sum, source) => sum + middle(source), 0) / (slot.sources.length || 1);
  let free = 1;
  for (const slot of column.toSorted((a, b) => wanted(a) - wanted(b))) {
    slot.top = Math.max(free, wanted(slot) - slot.height / 2);
    free = slot.top + slot.height + GAP_Y_PX;
  }
}

/** @param {Slot[]} route */
function path(route) {
  return route.slice(1).map((to, index) => {
    const from = /** @type {Slot} */ (route[index]);
    const [startX, startY, endX, endY] = [
      left(from) + WIDTH_PX,
      port(from, from.readers, to),
      left(to),
      port(to, to.sources, from),
    ];
    const bendX = (startX + endX) / 2;
    return {
      start: `${index ? "L" : "M"}${startX},${startY}`,
      curve: `C${bendX},${startY} ${bendX},${endY} ${endX},${endY}`,
      endX,
      endY,
    };
  });
}

/** Each node stands one column after its furthest source. @param {number[][]} sources For each node. They come before it. */
export function arrange(sources) {
  /** @type {Slot[]} */
  const slots = [];
  /** @param {number | null} node @param {number} column @returns {Slot} */
  function add(node, column) {
    const slot = { node, column, sources: [], readers: [], top: 0, height: node === null ? LANE_PX : HEIGHT_PX };
    slots.push(slot);
    return slot;
  }
  /** @type {Slot[]} */
  const boxes = [];
  const routes = sources.flatMap((own, node) => {
    const ends = [...new Set(own)].flatMap((source) => boxes[source] ?? []);
    const box = add(node, Math.max(0, ...ends.map((end) => end.column + 1)));
    boxes.push(box);
    return ends.map((end) => {
      const lanes = Array.from({ length: box.column - end.column - 1 }, (_, step) => add(null, end.column + step + 1));
      const route = [end, ...lanes, box];
      route.reduce((from, to) => {
        from.readers.push(to);
        to.sources.push(from);
        return to;
      });
      return { from: end.node ?? 0, to: node, route };
    });
  });
  const columns = 1 + Math.max(...slots.map((slot) => slot.column));
  for (let column = 0; column < columns; column++) stack(slots.filter((slot) => slot.column === column));
  return {
    width: columns * (WIDTH_PX + GAP_X_PX) - GAP_X_PX + 2,
    height: Math.max(...slots.map((slot) => slot.top + slot.height)) + 1,
    boxes: boxes.map((box) => ({ x: left(box), y: box.top })),
    edges: routes.map(({ from, to, route }) => {
      const pieces = path(route);
      const { endX = 0, endY = 0 } = pieces.at(-1) ?? {};
      return {
        from,
        to,
        line: pieces.map((piece) => piece.start + piece.curve).join(""),
        head: `M${endX},${endY} l-7,-3.5 v7 z`,
      };
    }),
  };
}
