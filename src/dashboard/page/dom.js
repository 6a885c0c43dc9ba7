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

/** An entry of a legend. @param {string} tone @param {string} name @param {string} [value] */
export function key(tone, name, value = "") {
  return html("span", `key ${tone}`, html("i"), name, html("b", "", value));
}

/** A table in a box that keeps its scroll position, and any selection while nothing changes. @param {string} empty */
export function table(empty) {
  const element = html("div", "scroll");
  element.tabIndex = 0;
  let shown = "";
  return {
    element,
    /** @param {string[]} columns @param {string[][]} rows @param {string[]} classes For each column. */
    show(columns, rows, classes) {
      const content = JSON.stringify([columns, rows]);
      if (content === shown) return;
      shown = content;
      /** @param {"th" | "td"} tag @param {string[]} cells */
      function line(tag, cells) {
        const made = cells.map((cell, index) => html(tag, classes[index], cell));
        // A phone shows each row as a list, with the column's name beside each cell.
        for (const [index, cell] of made.entries()) cell.dataset.name = columns[index];
        return html("tr", "", ...made);
      }
      const body = html("tbody", "", ...rows.map((cells) => line("td", cells)));
      element.replaceChildren(
        rows.length ? html("table", "", html("thead", "", line("th", columns)), body) : html("p", "empty", empty),
      );
    },
  };
}

/** A bar of two parts, each given as a share of its length. @param {number} solid @param {number} [faint] */
export function bar(solid, faint = 0) {
  const [first, second] = [html("i"), html("i", "lost")];
  [first.style.width, second.style.width] = [`${100 * solid}%`, `${100 * faint}%`];
  return html("span", "bar", first, second);
}
