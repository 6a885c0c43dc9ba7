// Paints the map. Its labels stand in margins, so that they cover no place.

import { LAND } from "./atlas.js";
import { multiples, roundStep } from "./format.js";
import { inputTone } from "./tones.js";
import { project, range, squeeze, wrapped } from "./view.js";

/** @import { Mark, Point, State } from "./state.js" */
/** @import { Frame, View } from "./view.js" */

export const [LEFT_PX, BOTTOM_PX] = [62, 18];
/** Any nearer, the coarse coast would put places on the wrong side of it. */
const LAND_METRES_PER_PX = 500;
/** @type {Record<string, string>} */
export const EVENT_SIGNS = { enter: "▲", exit: "▼", dwell: "■", lost: "×" };

/** Clears a canvas, and gives the means to draw on it. @param {HTMLCanvasElement} canvas */
function prepare(canvas) {
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  const [pen, style] = [/** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")), getComputedStyle(canvas)];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${style.fontFamily}`;
  pen.lineJoin = "round";
  /** Begins a path in that colour. @param {string} colour @param {number} [alpha] */
  const use = (colour, alpha = 1) => {
    pen.fillStyle = pen.strokeStyle = style.getPropertyValue(`--${colour}`);
    pen.globalAlpha = alpha;
    pen.beginPath();
  };
  return { pen, use };
}

/** @param {ReturnType<typeof prepare>} canvas @param {View} view @param {Frame} frame */
function painter({ pen, use }, view, frame) {
  const projection = project(view, frame);
  const { straight, at, xPerPx } = projection;
  const reach = Math.min((xPerPx * frame.widthPx) / 2, frame.isPlanar ? Infinity : 180);
  /** Adds a path, wherever around the globe it shows. @param {Point[]} path @param {boolean} isClosed */
  function trace(path, isClosed) {
    const [west, east] = range(path.map(([x]) => x));
    for (const turn of frame.isPlanar ? [0] : [-360, 0, 360]) {
      if (east + turn < view.x - reach || west + turn > view.x + reach) continue;
      for (const [index, [x, y]] of path.entries()) pen[index ? "lineTo" : "moveTo"](...straight([x + turn, y]));
      if (isClosed) pen.closePath();
    }
  }
  /** @param {Point} centre @param {number} radiusPx @param {number} [stretch] */
  function circle(centre, radiusPx, stretch = 1) {
    const [x, y] = at(centre);
    pen.moveTo(x + radiusPx * stretch, y);
    pen.ellipse(x, y, radiusPx * stretch, radiusPx, 0, 0, 2 * Math.PI);
  }
  function land() {
    const [top, bottom] = [straight([0, 90])[1], straight([0, -90])[1]];
    pen.beginPath();
    pen.rect(
      frame.widthPx / 2 - reach / xPerPx,
      Math.max(0, top),
      (2 * reach) / xPerPx,
      Math.min(bottom, frame.heightPx) - Math.max(0, top),
    );
    pen.clip();
    use("sea");
    pen.fillRect(0, 0, frame.widthPx, frame.heightPx);
    use("land");
    for (const ring of LAND) trace(ring, true);
    pen.fill("evenodd");
    pen.strokeStyle = getComputedStyle(pen.canvas).getPropertyValue("--coast");
    pen.stroke();
  }
  /** Its areas, lines and circles. @param {Mark} mark @param {string} tone */
  function shape({ discs = [], lines = [], rings = [] }, tone) {
    use(tone, 0.12);
    for (const ring of rings) trace(ring, true);
    for (const [x, y, radiusM] of discs) {
      const stretch = radiusM ? squeeze(view.y, frame.isPlanar) / squeeze(y, frame.isPlanar) : 1;
      circle([x, y], Math.max(2, radiusM / projection.metresPerPx), stretch);
    }
    pen.fill("evenodd");
    for (const line of lines) trace(line, false);
    pen.globalAlpha = 0.85;
    pen.stroke();
  }
  return { ...projection, reach, trace, circle, land, shape };
}

/** @param {number} value @param {number} step @param {string} signs For a positive value, then a negative one. Planar if none. */
export function coordinate(value, step, signs) {
  const decimals = Math.min(6, Math.max(0, Math.ceil(-Math.log10(step))));
  if (!signs) return `${value.toLocaleString("en", { maximumFractionDigits: decimals })} m`;
  return `${Math.abs(value).toFixed(decimals)}°${value % 180 ? signs[Number(value < 0)] : ""}`;
}

/** @param {HTMLCanvasElement} canvas @param {State} state @param {View} view @param {Frame} frame @param {Mark} [chosen] */
export function paint(canvas, state, view, frame, chosen) {
  const [{ layers, matches, events }, { isPlanar, widthPx, heightPx }] = [state.map, frame];
  const { pen, use } = prepare(canvas);
  pen.translate(LEFT_PX, 0);
  const { at, straight, xPerPx, metresPerPx, reach, trace, circle, land, shape } = painter({ pen, use }, view, frame);
  const [xStep, yStep] = [roundStep(xPerPx * 85), roundStep(view.perPx * 50)];
  const xs = multiples(view.x - reach, view.x + reach, xStep);
  const yReach = (view.perPx * heightPx) / 2;
  const ys = multiples(view.y - yReach, view.y + yReach, yStep).filter((y) => isPlanar || Math.abs(y) <= 90);

  use("muted");
  pen.textAlign = "center";
  for (const x of xs) {
    const [text, [atPx]] = [coordinate(isPlanar ? x : wrapped(x), xStep, isPlanar ? "" : "EW"), straight([x, 0])];
    if (atPx + pen.measureText(text).width / 2 <= widthPx) pen.fillText(text, atPx, heightPx + 14);
  }
  pen.textAlign = "right";
  for (const y of ys.filter((y) => at([0, y])[1] > 6))
    pen.fillText(coordinate(y, yStep, isPlanar ? "" : "NS"), -4, at([0, y])[1] + 4, LEFT_PX - 4);

  use("inset");
  pen.rect(0, 0, widthPx, heightPx);
  pen.clip();
  if (!isPlanar && metresPerPx >= LAND_METRES_PER_PX) land();
  else pen.fill();
  use("coast", 0.35);
  for (const x of xs) pen.fillRect(Math.round(straight([x, 0])[0]), 0, 1, heightPx);
  for (const y of ys) pen.fillRect(0, Math.round(at([0, y])[1]), widthPx, 1);

  for (const [index, layer] of layers.entries())
    for (const mark of layer.shapes ?? []) shape(mark, inputTone(state, index));
  pen.lineWidth = 1.5;
  matches.forEach(([[x, y], [otherX, otherY]], index) => {
    use("tone-rows", 0.06 + 0.94 * ((index + 1) / matches.length) ** 6);
    // A line to the middle of an area would say nothing.
    if (!layers.some((layer) => layer.shapes?.length))
      trace(
        [
          [x, y],
          [isPlanar ? otherX : x + wrapped(otherX - x), otherY],
        ],
        false,
      );
    circle([x, y], 7);
    pen.stroke();
  });
  // The layer with most dots comes first and has larger ones, so that no layer hides another.
  const dotted = layers.filter((layer) => layer.points.length).sort((a, b) => b.points.length - a.points.length);
  for (const layer of dotted) {
    const dotPx = (layer.points.length > 100 ? 2 : 3) + (layer === dotted[0] && dotted.length > 1 ? 1.5 : 0);
    use(inputTone(state, layers.indexOf(layer)), 0.85);
    for (const [x, y] of layer.points.flatMap((mark) => mark.discs ?? [])) circle([x, y], dotPx);
    pen.fill();
  }
  use("text");
  [pen.textAlign, pen.textBaseline] = ["center", "middle"];
  for (const { name, mark } of events)
    for (const [x, y] of mark.discs ?? []) pen.fillText(EVENT_SIGNS[name] ?? "●", ...at([x, y]));
  if (chosen) shape(chosen, "text");
}

/** The whole globe, with a mark where the view is. @param {HTMLCanvasElement} canvas @param {View} view */
export function paintLocator(canvas, view) {
  const frame = { isPlanar: false, widthPx: canvas.clientWidth, heightPx: canvas.clientHeight };
  const { pen, use } = prepare(canvas);
  const { land, circle } = painter({ pen, use }, { x: 0, y: 0, perPx: 180 / frame.heightPx }, frame);
  pen.lineWidth = 0.5;
  land();
  use("bad");
  circle([view.x, view.y], 3);
  pen.fill();
}
