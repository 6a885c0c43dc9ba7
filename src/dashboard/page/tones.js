// Gives each of any number of inputs or tables a colour of its own. A tone is both a class and a custom property.

/** @import { State } from "./state.js" */

/** How many `colours.css` has. */
const CHOSEN = 5;
/** Red is for faults, and green for rows, so the hues start after the one and pass over the other. */
const [FIRST_HUE, GREEN_HUE, GREEN_WIDTH, HUES] = [55, 150, 40, 275];

const sheet = new CSSStyleSheet();
document.adoptedStyleSheets = [sheet];
const made = new Set();

/** @param {number} index @param {number} count How many need one. */
export function tone(index, count) {
  if (count <= CHOSEN) return `tone-${index}`;
  const name = `tone-${index}-of-${count}`;
  if (!made.has(name)) {
    made.add(name);
    const even = FIRST_HUE + (HUES * index) / count;
    const hue = even < GREEN_HUE ? even : even + GREEN_WIDTH;
    // Neighbours differ in lightness too.
    sheet.insertRule(`:root { --${name}: oklch(var(--lightness-${index % 2}) 0.16 ${hue}) }`);
    sheet.insertRule(`.${name} { --tone: var(--${name}) }`);
  }
  return name;
}

/** An input has the same everywhere, and so has the map's layer of that number. @param {State} state @param {number} index */
export const inputTone = (state, index) => tone(index, state.map.layers.length);
