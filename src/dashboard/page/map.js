// The latest places, matches and events of tracks, on a map that needs no tiles.

import { card, html, key } from "./dom.js";
import { count, counted, METRES, measure, moment, roundStep } from "./format.js";
import { BOTTOM_PX, coordinate, EVENT_SIGNS, LEFT_PX, paint, paintLocator } from "./paint.js";
import { pick } from "./pick.js";
import { inputTone } from "./tones.js";
import { boxes, fit, limited, project, withoutOutliers, zoomed } from "./view.js";

/** @import { Mark, Point, Section, State } from "./state.js" */
/** @import { View } from "./view.js" */

/** What a place is. @param {string} name @param {Mark} mark @param {boolean} isPlanar */
function describe(name, { label = [], discs = [], time_ms: timeMs }, isPlanar) {
  /** @param {string} field @param {string} text */
  const line = (field, text) => html("p", "", html("span", "remark", `${field} `), text);
  const places = discs.slice(0, 1).map(([x, y]) => {
    const both = isPlanar
      ? [x, y].map((value) => coordinate(value, 0.01, ""))
      : [coordinate(y, 1e-5, "NS"), coordinate(x, 1e-5, "EW")];
    return line("at", both.join(", "));
  });
  const lines = label.map(([field, text]) => line(field, text));
  return [html("b", "", name), ...lines, ...places, timeMs === undefined ? "" : line("time", moment(timeMs))];
}

/** @param {State} state */
function keys(state) {
  const { layers, matches, events } = state.map;
  const drawn = layers.map(({ name, points, shapes, is_partial: isPartial }, index) => {
    const places = points.length + (shapes?.length ?? 0);
    return places ? key(inputTone(state, index), name, `${isPartial ? "latest " : ""}${count(places)}`) : "";
  });
  const signs = [...new Set(events.map((event) => event.name))].map((name) =>
    html("span", "", `${EVENT_SIGNS[name] ?? "●"} ${name}`),
  );
  return [...drawn, matches.length ? key("tone-rows hollow", "recent match") : "", ...signs];
}

/** @returns {Section} */
export function map() {
  const [canvas, locator, tip] = [html("canvas", "main"), html("canvas", "locator"), html("div", "tip")];
  const [legend, scale] = [html("div", "legend"), html("span", "scale remark")];
  [canvas.role, canvas.ariaLabel] = ["img", "Map of the latest places and matches"];
  [locator.role, locator.ariaLabel, tip.role] = ["img", "Where on Earth the map is", "tooltip"];
  /** @type {State | undefined} */
  let state;
  /** @type {View | undefined} */
  let view;
  /** The boxes of the places, and of those that are no outliers. @type {Record<"all" | "most", Point[][]>} */
  let extent = { all: [], most: [] };
  /** What the view follows, unless it has been moved by hand. @type {"all" | "most" | undefined} */
  let followed = "most";
  /** @type {Point | undefined} */
  let pointer;
  const frame = () => ({
    isPlanar: state?.map.is_planar ?? false,
    widthPx: canvas.clientWidth - LEFT_PX,
    heightPx: canvas.clientHeight - BOTTOM_PX,
  });

  function draw() {
    element.hidden = extent.all.length === 0;
    if (!state || element.hidden || frame().widthPx <= 0) return;
    const wanted = fit(extent[followed ?? "most"], frame());
    // A view that followed every new place would never stand still.
    const drift = view ? Math.hypot(wanted.x - view.x, wanted.y - view.y) / view.perPx : Infinity;
    if (!view || (followed && (drift > 15 || Math.abs(wanted.perPx / view.perPx - 1) > 0.06))) view = wanted;
    const chosen = pointer && pick(state.map, view, frame(), pointer);
    paint(canvas, state, view, frame(), chosen?.mark);
    tip.hidden = !chosen;
    if (chosen && pointer) {
      tip.replaceChildren(...describe(chosen.name, chosen.mark, frame().isPlanar));
      const [x, y] = pointer;
      tip.style.left = `${Math.max(0, Math.min(x + LEFT_PX + 14, canvas.clientWidth - tip.offsetWidth))}px`;
      tip.style.top = `${y > frame().heightPx / 2 ? y - tip.offsetHeight - 14 : y + 14}px`;
    }
    locator.hidden = credit.hidden = frame().isPlanar;
    if (!locator.hidden) paintLocator(locator, view);
    const { metresPerPx } = project(view, frame());
    scale.textContent = measure(roundStep(metresPerPx * 56), METRES);
    scale.style.width = `${roundStep(metresPerPx * 56) / metresPerPx}px`;
  }

  /** @param {(view: View) => View} change */
  function steer(change) {
    [view, followed] = [view && change(view), undefined];
    draw();
  }
  /** @param {"all" | "most"} places */
  function follow(places) {
    [view, followed] = [undefined, places];
    draw();
  }
  /** @param {number} factor @param {Point} pixel */
  const zoom = (factor, pixel = [frame().widthPx / 2, frame().heightPx / 2]) =>
    steer((view) => zoomed(view, frame(), factor, pixel));
  /** @param {MouseEvent} event @returns {Point} */
  const pixelOf = (event) => [event.offsetX - LEFT_PX, event.offsetY];
  /** @param {string} text @param {string} label @param {() => void} act */
  function button(text, label, act) {
    const element = html("button", "", text);
    element.ariaLabel = element.title = label;
    element.addEventListener("click", act);
    return element;
  }

  /** @param {PointerEvent} event */
  function point(event) {
    const before = pointer;
    pointer = pixelOf(event);
    if (!event.buttons || !before || event.type !== "pointermove") return draw();
    const [east, south] = [pointer[0] - before[0], pointer[1] - before[1]];
    steer((view) =>
      limited({ ...view, x: view.x - east * project(view, frame()).xPerPx, y: view.y + south * view.perPx }, frame()),
    );
  }
  canvas.addEventListener("pointerdown", point);
  canvas.addEventListener("pointermove", point);
  canvas.addEventListener("pointerleave", (event) => {
    // A finger leaves at the end of every tap.
    if (event.pointerType === "mouse") pointer = undefined;
    draw();
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      zoom(2 ** Math.max(-1, Math.min(1, event.deltaY / (event.deltaMode ? 6 : 200))), pixelOf(event));
    },
    { passive: false },
  );

  const outliers = button("", "Fit the far places too", () => follow("all"));
  const controls = html(
    "div",
    "controls",
    locator,
    scale,
    outliers,
    html(
      "span",
      "zoom",
      button("+", "Zoom in", () => zoom(0.5)),
      button("−", "Zoom out", () => zoom(2)),
      button("Fit", "Fit the places", () => follow("most")),
    ),
  );
  const credit = html("span", "remark", "Land from Natural Earth");
  const element = card("Places", "point at one to see what it is", html("div", "map", canvas, tip), legend, controls);
  new ResizeObserver(draw).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);

  return {
    element,
    show(latest) {
      const all = boxes(latest.map);
      [state, extent] = [latest, { all, most: withoutOutliers(all) }];
      outliers.hidden = extent.most.length === all.length;
      outliers.textContent = counted(all.length - extent.most.length, "far place");
      legend.replaceChildren(...keys(latest), credit);
      draw();
    },
  };
}
