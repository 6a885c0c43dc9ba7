// Finds the place under the pointer.

import { project, wrapped } from "./view.js";

/** @import { Mark, Places, Point } from "./state.js" */
/** @import { Frame, View } from "./view.js" */

const REACH_PX = 12;

/** @param {Point} point @param {Point} from @param {Point} to */
function distanceToEdge([x, y], [fromX, fromY], [toX, toY]) {
  const [east, north] = [toX - fromX, toY - fromY];
  const along = Math.min(1, Math.max(0, ((x - fromX) * east + (y - fromY) * north) / (east ** 2 + north ** 2 || 1)));
  return Math.hypot(x - fromX - along * east, y - fromY - along * north);
}

/** By the edges that a ray from it crosses. @param {Point} point @param {Point[][]} rings */
function isInside([x, y], rings) {
  let isIn = false;
  for (const ring of rings) {
    ring.forEach(([toX, toY], index) => {
      const [fromX, fromY] = ring.at(index - 1) ?? [toX, toY];
      if (fromY > y !== toY > y && x < fromX + ((y - fromY) / (toY - fromY)) * (toX - fromX)) isIn = !isIn;
    });
  }
  return isIn;
}

/** The nearest event, point or line within reach, or else an area around the pixel.
 * @param {Places} places @param {View} view @param {Frame} frame @param {Point} pixel */
export function pick({ layers, events }, view, frame, pixel) {
  const { at, position, metresPerPx } = project(view, frame);
  const [x, y] = position(pixel);
  /** @param {Mark} mark */
  function distancePx({ discs = [], lines = [], rings = [] }) {
    let least = isInside([frame.isPlanar ? x : wrapped(x), y], rings) ? REACH_PX : Infinity;
    for (const [centreX, centreY, radiusM] of discs) {
      const gapPx = distanceToEdge(pixel, at([centreX, centreY]), at([centreX, centreY]));
      least = Math.min(least, gapPx, gapPx <= radiusM / metresPerPx ? REACH_PX : Infinity);
    }
    for (const line of lines.map((path) => path.map(at)))
      for (const [index, to] of line.entries())
        least = Math.min(least, distanceToEdge(pixel, line[index - 1] ?? to, to));
    return least;
  }
  const all = [
    ...events.toReversed(),
    ...layers.flatMap(({ name, points, shapes }) => [...points, ...(shapes ?? [])].map((mark) => ({ name, mark }))),
  ];
  const near = all
    .map((entry) => ({ ...entry, gapPx: distancePx(entry.mark) }))
    .filter(({ gapPx }) => gapPx <= REACH_PX);
  return near.sort((a, b) => a.gapPx - b.gapPx)[0];
}
