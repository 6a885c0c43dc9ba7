// The coarse outline of land that the program has built in. `scripts/land.js` makes it.

/** @import { Point } from "./state.js" */

/** Each line is a ring, in tenths of a degree: its first position, and then the step to each next. @param {string} line */
function ring(line) {
  const numbers = line.split(" ").map(Number);
  /** @type {Point[]} */
  const positions = [];
  for (let [at, x, y] = [0, 0, 0]; at < numbers.length; at += 2) {
    [x, y] = [x + (numbers[at] ?? 0), y + (numbers[at + 1] ?? 0)];
    positions.push([x / 10, y / 10]);
  }
  return positions;
}

const text = await fetch("land.txt").then(
  (response) => response.text(),
  () => "",
);

/** A ring that crosses the antimeridian goes on past ±180. */
export const LAND = text
  .split("\n")
  .filter((line) => line && !line.startsWith("#"))
  .map(ring);
