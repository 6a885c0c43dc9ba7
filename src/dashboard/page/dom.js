// Elements are built from nodes and strings, never from markup, so a document's text stays text.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [classes]
 * @param {(Node | string)[]} children
 */
export function html(tag, classes = "", ...children) {
  const element = document.createElement(tag);
  element.className = classes;
  element.append(...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @param {string} title
 * @param {Node | string} remark
 * @param {Node[]} children
 */
export function card(title, remark, ...children) {
  return html(
    "section",
    "card",
    html("div", "heading", html("h2", "", title), html("span", "remark", remark)),
    ...children,
  );
}

/** The class that gives an input its colour everywhere. @param {number} index */
export const inputTone = (index) => `tone-${index % 5}`;

/** An entry of a legend. @param {string} tone @param {string} name @param {string} [value] */
export function key(tone, name, value = "") {
  return html("span", `key ${tone}`, html("i"), name, html("b", "", value));
}
