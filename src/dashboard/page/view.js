// Which part of the globe or the floor the map shows, and where a position is on it.

/** @import { Mark, Places, Point } from "./state.js" */
/** The middle, and how much of `y` a pixel covers. @typedef {{ x: number, y: number, perPx: number }} View */
/** @typedef {{ isPlanar: boolean, widthPx: number, heightPx: number }} Frame */

export const METRES_PER_DEGREE = 111195;
/** This share of the places at each end may be left out of the view, if they lie far from the rest. */
const OUTLYING_SHARE = 0.03;
const [LEAST_PLACES, LEAST_PER_PX] = [5, 1e-7];

/** @param {number} degrees */
export const wrapped = (degrees) => degrees - 360 * Math.round(degrees / 360);

/** How much shorter a unit of `x` is than one of `y`. @param {number} y @param {boolean} isPlanar */
export const squeeze = (y, isPlanar) => (isPlanar ? 1 : Math.max(0.1, Math.cos((y * Math.PI) / 180)));

/** @param {number[]} values @returns {Point} */
export const range = (values) => [
  values.reduce((a, b) => Math.min(a, b), Infinity),
  values.reduce((a, b) => Math.max(a, b), -Infinity),
];

/** @param {View} view @param {Frame} frame */
export function project(view, { isPlanar, widthPx, heightPx }) {
  const xPerPx = view.perPx / squeeze(view.y, isPlanar);
  /** @param {Point} point @returns {Point} */
  const straight = ([x, y]) => [widthPx / 2 + (x - view.x) / xPerPx, heightPx / 2 - (y - view.y) / view.perPx];
  return {
    xPerPx,
    metresPerPx: view.perPx * (isPlanar ? 1 : METRES_PER_DEGREE),
    /** For a path, all of whose positions must go the same way around the globe. */
    straight,
    /** The shortest way around from the middle. @param {Point} point */
    at: ([x, y]) => straight([isPlanar ? x : view.x + wrapped(x - view.x), y]),
    /** @param {Point} pixel @returns {Point} */
    position: ([x, y]) => [view.x + (x - widthPx / 2) * xPerPx, view.y - (y - heightPx / 2) * view.perPx],
  };
}

/** The two corners of a box around it. @param {Mark} mark @param {boolean} isPlanar @returns {Point[]} */
function corners({ discs = [], lines = [], rings = [] }, isPlanar) {
  const reached = discs.flatMap(([x, y, radiusM]) => {
    const reach = radiusM / (isPlanar ? 1 : METRES_PER_DEGREE);
    return [-reach, reach].map((step) => [x + step / squeeze(y, isPlanar), y + step]);
  });
  const all = [...reached, ...lines.flat(), ...rings.flat()];
  const [xs, ys] = [range(all.map(([x = 0]) => x)), range(all.map(([, y = 0]) => y))];
  return [
    [xs[0], ys[0]],
    [xs[1], ys[1]],
  ];
}

/** The boxes of all that is drawn. @param {Places} places */
export function boxes({ layers, matches, events, is_planar: isPlanar }) {
  const marks = [
    ...layers.flatMap((layer) => [...layer.points, ...(layer.shapes ?? [])]),
    ...events.map((it) => it.mark),
  ];
  const all = marks.map((mark) => corners(mark, isPlanar)).filter((box) => box.flat().every(Number.isFinite));
  return all.length ? all : matches.flat().map((point) => [point, point]);
}

/** Leaves out the few that would shrink all the others to a dot. @param {Point[][]} all */
export function withoutOutliers(all) {
  if (all.length < LEAST_PLACES) return all;
  const spared = Math.ceil(all.length * OUTLYING_SHARE);
  const ends = [0, 1].map((axis) => {
    const [lows = [], highs = []] = [0, 1].map((end) => all.map((box) => box[end]?.[axis] ?? 0).sort((a, b) => a - b));
    return { low: lows[spared] ?? 0, high: highs.at(-1 - spared) ?? 0 };
  });
  const reach = Math.max(...ends.map(({ low, high }) => high - low));
  return all.filter(([first = [0, 0], last = [0, 0]]) =>
    ends.every(({ low, high }, axis) => (last[axis] ?? 0) >= low - reach && (first[axis] ?? 0) <= high + reach),
  );
}

/** No wider than the globe, and with no empty band past a pole. @param {View} view @param {Frame} frame @returns {View} */
export function limited({ x, y, perPx }, { isPlanar, widthPx, heightPx }) {
  if (isPlanar) return { x, y, perPx: Math.max(perPx, LEAST_PER_PX) };
  const least = Math.min(Math.max(perPx, LEAST_PER_PX), Math.max(360 / widthPx, 180 / heightPx));
  const room = Math.max(0, 90 - (least * heightPx) / 2);
  return { x: wrapped(x), y: Math.min(room, Math.max(-room, y)), perPx: least };
}

/** @param {Point[][]} all Boxes. @param {Frame} frame */
export function fit(all, frame) {
  const { isPlanar, widthPx, heightPx } = frame;
  let [west, east] = range(all.flat().map(([x]) => x));
  const [south, north] = range(all.flat().map(([, y]) => y));
  // Places on both sides of the antimeridian are close together.
  const turned = range(all.flat().map(([x]) => (x + 360) % 360));
  const spansGreenwich = all.some(([first, last]) => (first?.[0] ?? 0) < 0 && (last?.[0] ?? 0) >= 0);
  if (!isPlanar && !spansGreenwich && turned[1] - turned[0] < (east - west) / 2) [west, east] = turned;
  const y = (south + north) / 2;
  const perPx = Math.max(((east - west) * squeeze(y, isPlanar)) / widthPx, (north - south) / heightPx);
  return limited({ x: (west + east) / 2, y, perPx: perPx * 1.12 || (isPlanar ? 0.1 : 1e-5) }, frame);
}

/** The position under `pixel` stays there. @param {View} view @param {Frame} frame @param {number} factor @param {Point} pixel */
export function zoomed(view, frame, factor, pixel) {
  const [x, y] = project(view, frame).position(pixel);
  const { perPx } = limited({ ...view, perPx: view.perPx * factor }, frame);
  const middleY = y + (pixel[1] - frame.heightPx / 2) * perPx;
  const middleX = x - ((pixel[0] - frame.widthPx / 2) * perPx) / squeeze(middleY, frame.isPlanar);
  return limited({ x: middleX, y: middleY, perPx }, frame);
}
