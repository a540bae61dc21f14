import { changeSettings, setting, watchSettings } from "./address.js";
import { button, element, paragraph, showInSteps } from "./common.js";
import { searchBox } from "./controls.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [meaning] Shown when the heading is pointed at.
 * @property {(row: Row) => string | Node} show
 * @property {(row: Row) => number | string} [key] To sort by.
 * @property {"text" | "name"} [kind] Otherwise it contains numbers.
 * @property {(row: Row) => number} [share] From 0 to 1, drawn as a bar.
 * @property {(row: Row) => string} [tip]
 */

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row} row
 * @returns {HTMLTableRowElement}
 */
export function tableRow(columns, row) {
  const cells = columns.map((column) => {
    const cell = element("td", { class: column.kind ?? "" }, [column.show(row)]);
    if (column.tip) cell.title = column.tip(row);
    if (column.share) {
      cell.classList.add("share");
      cell.style.setProperty("--share", `${100 * column.share(row)}%`);
    }
    return cell;
  });
  return element("tr", {}, cells);
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {HTMLElement} body
 * @returns {HTMLElement}
 */
export function tableAround(columns, body) {
  const heads = columns.map((column) =>
    element("th", { class: column.kind ?? "", scope: "col", title: column.meaning ?? "" }, [
      column.title,
    ]),
  );
  return element("div", { class: "scroll" }, [
    element("table", {}, [element("thead", {}, [element("tr", {}, heads)]), body]),
  ]);
}

/**
 * Shows the first few rows, and more on request.
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {number} step
 * @returns {Node[]}
 */
export function plainTable(columns, rows, step) {
  const body = element("tbody");
  const more = showInSteps(rows, step, body, (row) => tableRow(columns, row));
  return [tableAround(columns, body), more];
}

/**
 * The rows keep their order until a heading is pressed.
 * @template Row
 * @param {string} name Names its settings in the address.
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string} searched The text that the filter looks in.
 * @returns {Node[]}
 */
export function sortableTable(name, columns, rows, searched) {
  // The order is a column's title, after "-" if it descends.
  const [order, filter] = [`${name}-order`, `${name}-filter`];
  const body = element("tbody");
  const table = tableAround(columns, body);
  const footer = element("div");
  const heads = [...table.querySelectorAll("th")];
  for (const [index, { title, key, kind }] of columns.entries()) {
    const [first, second] = kind ? [title, `-${title}`] : [`-${title}`, title];
    const sort = () => changeSettings({ [order]: setting(order) === first ? second : first });
    if (key) heads[index].replaceChildren(button(title, sort));
  }
  watchSettings([order, filter], () => {
    const text = setting(filter).toLowerCase();
    const wanted = rows.filter((row) => searched(row).toLowerCase().includes(text));
    const descends = setting(order).startsWith("-");
    const index = columns.findIndex(({ title }) => title === setting(order).replace(/^-/, ""));
    const key = columns[index]?.key;
    for (const head of heads) head.removeAttribute("aria-sort");
    if (key) {
      heads[index].setAttribute("aria-sort", descends ? "descending" : "ascending");
      wanted.sort(
        (a, b) => (Number(key(a) > key(b)) - Number(key(a) < key(b))) * (descends ? -1 : 1),
      );
    }
    const more = showInSteps(wanted, 100, body, (row) => tableRow(columns, row));
    footer.replaceChildren(wanted.length > 0 ? more : paragraph("No row matches."));
  });
  return [
    element("div", { class: "toolbar" }, [searchBox(filter, "Filter the table")]),
    table,
    footer,
  ];
}
