// The latest places and matches, on a graticule. It needs no tiles.

import { card, html, inputTone, key } from "./dom.js";
import { METRES, measure, multiples, roundStep } from "./format.js";

/** @import { Point, Section, State } from "./state.js" */
/** The middle, and how much of `y` a pixel covers. @typedef {{ x: number, y: number, perPx: number }} View */

const METRES_PER_DEGREE = 111195;

/** @param {State} state @returns {Point[]} */
function allPoints({ layers, matches, is_planar: isPlanar }) {
  const corners = layers.flatMap((layer) =>
    layer.discs.flatMap(([x, y, radiusM]) => {
      const reach = radiusM / (isPlanar ? 1 : METRES_PER_DEGREE);
      return /** @type {Point[]} */ ([
        [x - reach, y - reach],
        [x + reach, y + reach],
      ]);
    }),
  );
  return [...corners, ...layers.flatMap((layer) => layer.edges.flat()), ...matches.flat()];
}

/** @param {number[]} values @returns {[low: number, high: number]} */
const range = (values) => [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];

/** @param {number} degrees */
const wrapped = (degrees) => degrees - 360 * Math.round(degrees / 360);

/** How much shorter a unit of `x` is than one of `y`. @param {number} y @param {boolean} isPlanar */
const squeeze = (y, isPlanar) => (isPlanar ? 1 : Math.max(0.1, Math.cos((y * Math.PI) / 180)));

/** @param {Point[]} points @param {boolean} isPlanar @param {number} widthPx @param {number} heightPx @returns {View} */
function fit(points, isPlanar, widthPx, heightPx) {
  let [west, east] = range(points.map(([x]) => x));
  const [south, north] = range(points.map(([, y]) => y));
  // Places on both sides of the antimeridian are close together.
  const turned = range(points.map(([x]) => (x + 360) % 360));
  if (!isPlanar && turned[1] - turned[0] < (east - west) / 2) [west, east] = turned;
  const y = (south + north) / 2;
  const perPx = Math.max(((east - west) * squeeze(y, isPlanar)) / widthPx, (north - south) / heightPx);
  return { x: (west + east) / 2, y, perPx: perPx * 1.12 || (isPlanar ? 0.1 : 1e-5) };
}

/** @param {HTMLCanvasElement} canvas @param {State} state @param {View} view */
function paint(canvas, { layers, matches, is_planar: isPlanar }, view) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  if (!pen) return;
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(canvas);
  const xPerPx = view.perPx / squeeze(view.y, isPlanar);
  const metresPerPx = view.perPx * (isPlanar ? 1 : METRES_PER_DEGREE);
  /** @param {Point} point @returns {Point} */
  const at = ([x, y]) => [
    width / 2 + (isPlanar ? x - view.x : wrapped(x - view.x)) / xPerPx,
    height / 2 - (y - view.y) / view.perPx,
  ];
  /** @param {string} colour @param {number} [alpha] */
  const use = (colour, alpha = 1) => {
    pen.fillStyle = pen.strokeStyle = style.getPropertyValue(`--${colour}`);
    pen.globalAlpha = alpha;
    pen.beginPath();
  };
  /** @param {Point} from @param {Point} to */
  const join = (from, to) => {
    pen.moveTo(...from);
    pen.lineTo(...to);
  };
  /** @param {import("./state.js").Segment} segment */
  const segment = ([from, to]) => {
    if (isPlanar || Math.abs(at(from)[0] - at(to)[0]) * xPerPx <= 180) join(at(from), at(to));
  };
  /** @param {Point} centre @param {number} radiusPx @param {number} [stretch] */
  const ring = ([x, y], radiusPx, stretch = 1) => {
    pen.moveTo(x + radiusPx * stretch, y);
    pen.ellipse(x, y, radiusPx * stretch, radiusPx, 0, 0, 2 * Math.PI);
  };

  const [xStep, yStep] = [roundStep(xPerPx * 80), roundStep(view.perPx * 55)];
  const xReach = Math.min((xPerPx * width) / 2, isPlanar ? Infinity : 180);
  const xs = multiples(view.x - xReach, view.x + xReach, xStep);
  const ys = multiples(view.y - (view.perPx * height) / 2, view.y + (view.perPx * height) / 2, yStep).filter(
    (y) => isPlanar || Math.abs(y) <= 90,
  );
  use("rule");
  for (const x of xs) join([at([x, 0])[0], 0], [at([x, 0])[0], height]);
  for (const y of ys) join([0, at([0, y])[1]], [width, at([0, y])[1]]);
  pen.stroke();

  layers.forEach((layer, index) => {
    // The first layer's dots are larger, so that they show around those drawn over them.
    const dotPx = (layer.discs.length > 100 ? 2 : 3) + (index === 0 && layers.length > 1 ? 2 : 0);
    use(inputTone(index), 0.85);
    for (const [x, y, radiusM] of layer.discs) if (radiusM === 0) ring(at([x, y]), dotPx);
    pen.fill();
    pen.beginPath();
    for (const [x, y, radiusM] of layer.discs) {
      if (radiusM > 0)
        ring(at([x, y]), Math.max(2, radiusM / metresPerPx), squeeze(view.y, isPlanar) / squeeze(y, isPlanar));
    }
    layer.edges.forEach(segment);
    pen.stroke();
  });
  pen.lineWidth = 1.5;
  matches.forEach((match, index) => {
    use("tone-rows", 0.06 + 0.94 * ((index + 1) / matches.length) ** 6);
    segment(match);
    ring(at(match[0]), 8);
    pen.stroke();
  });

  pen.font = `11px ${style.fontFamily}`;
  /** @param {string} text @param {number} x @param {number} y */
  const write = (text, x, y) => {
    if (y < 11 || x + pen.measureText(text).width > width) return;
    use("inset", 0.85);
    pen.fillRect(x - 2, y - 11, pen.measureText(text).width + 4, 14);
    use("muted");
    pen.fillText(text, x, y);
  };
  /** @param {number} value @param {number} step @param {string} signs For a positive value, then a negative one. */
  const spell = (value, step, signs) => {
    const decimals = Math.min(9, Math.max(0, Math.ceil(-Math.log10(step))));
    return isPlanar
      ? `${value.toFixed(decimals)} m`
      : `${Math.abs(value).toFixed(decimals)}°${value ? signs[Number(value < 0)] : ""}`;
  };
  for (const x of xs.filter((x) => at([x, 0])[0] > 50))
    write(spell(isPlanar ? x : wrapped(x), xStep, "EW"), at([x, 0])[0] + 4, height - 5);
  for (const y of ys) write(spell(y, yStep, "NS"), 5, at([0, y])[1] - 4);

  const scaleM = roundStep(metresPerPx * 50);
  const [left, right, y] = [width - 12 - scaleM / metresPerPx, width - 12, height - 28];
  write(measure(scaleM, METRES), left + 5, y - 5);
  use("text");
  join([left, y - 5], [left, y]);
  pen.lineTo(right, y);
  pen.lineTo(right, y - 5);
  pen.stroke();
}

/** @returns {Section} */
export function map() {
  const [canvas, legend] = [html("canvas"), html("div", "legend")];
  canvas.role = "img";
  canvas.ariaLabel = "Map of the latest places and matches";
  /** @type {State | undefined} */
  let state;
  /** @type {View | undefined} */
  let view;
  let isSteered = false;

  function draw() {
    const points = state ? allPoints(state) : [];
    element.hidden = points.length === 0;
    if (!state || element.hidden || canvas.clientWidth === 0) return;
    const wanted = fit(points, state.is_planar, canvas.clientWidth, canvas.clientHeight);
    // A view that followed every new place would never stand still.
    const drift = view ? Math.hypot(wanted.x - view.x, wanted.y - view.y) / view.perPx : Infinity;
    if (!view || (!isSteered && (drift > 15 || Math.abs(wanted.perPx / view.perPx - 1) > 0.06))) view = wanted;
    paint(canvas, state, view);
  }

  /** @param {(view: View) => View | undefined} change No view means one that fits. */
  function steer(change) {
    view &&= change(view);
    isSteered = view !== undefined;
    draw();
  }
  /** @param {string} text @param {string} label @param {Parameters<typeof steer>[0]} change */
  function button(text, label, change) {
    const element = html("button", "", text);
    element.ariaLabel = element.title = label;
    element.addEventListener("click", () => steer(change));
    return element;
  }
  const controls = html(
    "div",
    "controls",
    legend,
    button("+", "Zoom in", (view) => ({ ...view, perPx: view.perPx / 2 })),
    button("−", "Zoom out", (view) => ({ ...view, perPx: view.perPx * 2 })),
    button("Fit", "Fit all places", () => undefined),
  );
  canvas.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
    if (!buttons) return;
    steer(({ x, y, perPx }) => ({
      x: x - (movementX * perPx) / squeeze(y, state?.is_planar ?? false),
      y: y + movementY * perPx,
      perPx,
    }));
  });
  const element = card("Places", "a sample of the latest", html("div", "map", canvas), controls);
  new ResizeObserver(draw).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);

  return {
    element,
    show(latest) {
      state = latest;
      const keys = state.layers.map((layer, index) =>
        layer.discs.length + layer.edges.length ? key(inputTone(index), layer.name) : "",
      );
      legend.replaceChildren(...keys, state.matches.length ? key("tone-rows hollow", "match") : "");
      draw();
    },
  };
}
