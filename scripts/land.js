// Prints the dashboard's outline of land, from Natural Earth's 1:110m land as the npm package world-atlas has it.
//
//   npm pack world-atlas@2 && tar xzf world-atlas-2*.tgz
//   node scripts/land.js package/land-110m.json > src/dashboard/page/land.txt

import { readFileSync } from "node:fs";

/** @typedef {[x: number, y: number]} Point */
/**
 * @typedef {object} Topology
 * @property {{ scale: Point, translate: Point }} transform
 * @property {Point[][]} arcs Each is a first position and then steps.
 * @property {{ land: { geometries: { arcs: number[][][] }[] } }} objects
 */

const TURN = 3600;
/** @type {Topology} */
const { transform, arcs, objects } = JSON.parse(readFileSync(process.argv[2] ?? 0, "utf8"));

/** In tenths of a degree. A negative number is the complement of an arc's, and reverses it. @param {number} number */
function arc(number) {
  let [x, y] = [0, 0];
  const positions = (arcs[number < 0 ? ~number : number] ?? []).map(([east, north]) => {
    [x, y] = [x + east, y + north];
    const degrees = [x * transform.scale[0] + transform.translate[0], y * transform.scale[1] + transform.translate[1]];
    return /** @type {Point} */ (degrees.map((value) => Math.round(value * 10)));
  });
  return number < 0 ? positions.reverse() : positions;
}

/** @param {number[]} numbers Its arcs. */
function ring(numbers) {
  /** @type {Point[]} */
  const steps = [];
  let [x, y, travelled] = [0, 0, 0];
  for (const [nextX, nextY] of numbers.flatMap(arc)) {
    const east = steps.length ? nextX - x - TURN * Math.round((nextX - x) / TURN) : nextX;
    travelled += steps.length ? east : 0;
    if (east || nextY !== y) steps.push([east, nextY - y]);
    [x, y] = [nextX, nextY];
  }
  // Antarctica goes all the way around, and is closed along the pole.
  if (travelled) steps.push([0, -900 - y], [-travelled, 0]);
  return steps.flat().join(" ");
}

console.log("# Made with Natural Earth, which is in the public domain.");
for (const numbers of objects.land.geometries.flatMap((geometry) => geometry.arcs.flat())) console.log(ring(numbers));
