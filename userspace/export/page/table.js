import { button, element, searchBox, showInSteps } from "./common.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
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
    element("th", { class: column.kind ?? "", scope: "col" }, [column.title]),
  );
  return element("div", { class: "scroll" }, [
    element("table", {}, [element("thead", {}, [element("tr", {}, heads)]), body]),
  ]);
}

/**
 * The rows keep their order until a heading is pressed.
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string} [searched] With it, there is a box to filter by.
 * @returns {Node[]}
 */
export function sortableTable(columns, rows, searched) {
  const body = element("tbody");
  const table = tableAround(columns, body);
  const footer = element("div");
  const sorted = [...rows];
  let filter = "";
  const show = () => {
    const wanted = sorted.filter(
      (row) => !searched || searched(row).toLowerCase().includes(filter),
    );
    footer.replaceChildren(showInSteps(wanted, 100, body, (row) => tableRow(columns, row)));
  };
  const heads = [...table.querySelectorAll("th")];
  for (const [index, { title, key, kind }] of columns.entries()) {
    if (!key) continue;
    const sort = () => {
      const before = heads[index].getAttribute("aria-sort");
      const ascends = before ? before === "descending" : kind !== undefined;
      for (const head of heads) head.removeAttribute("aria-sort");
      heads[index].setAttribute("aria-sort", ascends ? "ascending" : "descending");
      sorted.sort(
        (a, b) => (Number(key(a) > key(b)) - Number(key(a) < key(b))) * (ascends ? 1 : -1),
      );
      show();
    };
    heads[index].replaceChildren(button(title, sort));
  }
  show();
  if (!searched) return [table, footer];
  const box = searchBox("Filter the table", (text) => {
    filter = text;
    show();
  });
  return [element("div", { class: "toolbar" }, [box]), table, footer];
}
