// Numbers, sizes and times as short text.

const whole = new Intl.NumberFormat("en");
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => whole.format(value);

/** @param {number} value */
export const rate = (value) => `${rough.format(value)} a second`;

/** @param {number} amount @param {string} one @param {string} [several] */
export const counted = (amount, one, several = `${one}s`) => `${count(amount)} ${amount === 1 ? one : several}`;

/** It is never 0% or 100% unless that is exact. @param {number} part @param {number} all */
export function percent(part, all) {
  const share = (100 * part) / (all || 1);
  if (part > 0 && share < 0.1) return "under 0.1%";
  return part < all && share > 99.9 ? "over 99.9%" : `${rough.format(share)}%`;
}

/** With enough digits to tell apart values that are `step` apart. @param {number} value @param {number} step */
export function number(value, step) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  const digits = Math.min(15, Math.max(2, Math.ceil(Math.log10(size / step)) + 1));
  if (size >= 1e15 || size < 1e-4) return value.toExponential(digits - 1);
  const notation = size >= 1e6 && digits < 6 ? "compact" : "standard";
  return value.toLocaleString("en", { notation, maximumSignificantDigits: digits });
}

/** @typedef {[size: number, name: string][]} Units The largest first. */

/** @type {Units} */
export const BYTES = [
  [1e12, "TB"],
  [1e9, "GB"],
  [1e6, "MB"],
  [1e3, "kB"],
  [1, "bytes"],
];
/** @type {Units} */
export const SECONDS = [
  [31_557_600, "years"],
  [86400, "days"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
  [0.001, "ms"],
];
/** @type {Units} */
export const METRES = [
  [1000, "km"],
  [1, "m"],
  [0.01, "cm"],
];

/** @param {number} value @param {Units} units @returns {Units[number]} */
export const unitFor = (value, units) =>
  units.find(([size]) => (Math.abs(value) || 1) >= size) ?? units.at(-1) ?? [1, ""];

/** `1 days` becomes `1 day`. @param {string} amount @param {string} unit */
export const withUnit = (amount, unit) => `${amount} ${amount === "1" ? unit.replace(/(?<=...)s$/, "") : unit}`.trim();

/** @param {number} value @param {Units} units */
export function measure(value, units) {
  const [size, name] = unitFor(value, units);
  return withUnit(rough.format(value / size), name);
}

/** In the two largest units that it has, as in `1 min 30 s`. @param {number} seconds @returns {string} */
export function duration(seconds) {
  if (seconds < 0) return `−${duration(-seconds)}`;
  if (seconds < 10) return measure(Number(seconds.toPrecision(2)), SECONDS);
  const first = SECONDS.findIndex(([size]) => seconds >= size);
  const [[size, name] = [1, ""], [lesser, lesserName] = [1, ""]] = SECONDS.slice(first);
  const rest = lesser < 1 ? 0 : Math.floor((seconds % size) / lesser);
  return `${withUnit(count(Math.floor(seconds / size)), name)}${rest ? ` ${withUnit(count(rest), lesserName)}` : ""}`;
}

/** In the viewer's time zone. @param {number} timeMs */
export const clock = (timeMs) => new Date(timeMs).toLocaleTimeString("en-GB");

/** The same, with its date unless that is today. @param {number} timeMs */
export function moment(timeMs) {
  const [then, now] = [new Date(timeMs), new Date()];
  if (then.toDateString() === now.toDateString()) return clock(timeMs);
  return `${then.toLocaleDateString("en-GB", { dateStyle: "medium" })}, ${clock(timeMs)}`;
}

/** The least of 1, 2, 5, 10, 20… that is not below `least`. @param {number} least */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** The multiples of `step` from `low` to `high`. @param {number} low @param {number} high @param {number} step */
export function multiples(low, high, step) {
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.min(50, Math.floor(high / step + 1e-9) - first + 1);
  return Array.from({ length }, (_, index) => (first + index) * step);
}
