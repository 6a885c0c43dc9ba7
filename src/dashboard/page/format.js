// Numbers, sizes and times as short text.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => whole.format(value);

/** @param {number} value */
export const rate = (value) => `${compact.format(value)}/s`;

/** With enough digits to tell apart values that are `step` apart. @param {number} value @param {number} step */
export function number(value, step) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  const digits = Math.min(15, Math.max(2, Math.ceil(Math.log10(size / step)) + 1));
  if (size >= 1e15 || size < 1e-4) return value.toExponential(digits - 1);
  const notation = size >= 1e4 && digits < 6 ? "compact" : "standard";
  return value.toLocaleString("en", { notation, maximumSignificantDigits: digits });
}

/** @typedef {[size: number, name: string][]} Units The largest first. */

/** @type {Units} */
export const BYTES = [
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
  [1, "B"],
];
/** @type {Units} */
export const SECONDS = [
  [86400, "d"],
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
export const unitFor = (value, units) => units.find(([size]) => Math.abs(value) >= size) ?? units.at(-1) ?? [1, ""];

/** @param {number} value @param {Units} units */
export function measure(value, units) {
  const [size, name] = unitFor(value, units);
  return `${(value / size).toLocaleString("en", { maximumSignificantDigits: 3 })} ${name}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const left = Math.max(0, Math.floor(seconds));
  const parts = [
    `${Math.floor(left / 86400)} d`,
    `${Math.floor(left / 3600) % 24} h`,
    `${Math.floor(left / 60) % 60} min`,
    `${left % 60} s`,
  ];
  const first = parts.findIndex((part) => !part.startsWith("0"));
  return first < 0 ? "0 s" : parts.slice(first, first + 2).join(" ");
}

/** In the viewer's time zone. @param {number} timeMs */
export const clock = (timeMs) => new Date(timeMs).toLocaleTimeString("en-GB");

/** The least of 1, 2, 5, 10, 20… that is not below `rough`. @param {number} rough */
export function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}

/** The multiples of `step` from `low` to `high`. @param {number} low @param {number} high @param {number} step */
export function multiples(low, high, step) {
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.min(50, Math.floor(high / step + 1e-9) - first + 1);
  return Array.from({ length }, (_, index) => (first + index) * step);
}
