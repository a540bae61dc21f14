// The call tree as a table whose rows open, with the figures of 'report --view tree'.
import { button, element, formatCount, formatShare, paragraph } from "./common.js";
import { functionLink, MARKS_LEGEND, marked, withSelectableRows } from "./profile_data.js";
import { framesOf } from "./profile_flame.js";
import { tableAround, tableRow } from "./table.js";

/** @typedef {import("./flame.js").Frame} Frame */

/** @type {(data: import("./profile_data.js").ProfileData) => Node[]} */
export function callTree(data) {
  const { nodes, left_out: leftOut } = data.tree;
  const root = framesOf(data, data.tree, "wall");
  const body = element("tbody");
  /** @type {import("./table.js").Column<Frame>[]} */
  const columns = [
    { title: "Function", kind: "name", show: () => "" },
    { title: "Inclusive", show: ({ index }) => marked(nodes[index].wall) },
    {
      title: "%",
      show: ({ total }) => formatShare(total, root.total),
      share: ({ total }) => total / root.total,
    },
    { title: "Exclusive", show: ({ index }) => marked(nodes[index].exclusive) },
    { title: "Calls", show: ({ index }) => marked(nodes[index].calls, formatCount) },
    { title: "CPU with callees", show: ({ index }) => marked(nodes[index].cpu) },
  ];
  /**
   * Returns what removes the rows again. The heavy paths begin open.
   * @type {(frames: Frame[], level: number, above: Element | null) => () => void}
   */
  const addRows = (frames, level, above) => {
    /** @type {(() => void)[]} */
    const removers = [];
    // From the last, since each goes right under `above`.
    for (const frame of [...frames].reverse()) {
      const row = tableRow(columns, frame);
      if (above) above.after(row);
      else body.prepend(row);
      /** @type {(() => void) | null} */
      let close = null;
      const toggle = () => {
        close?.();
        close = close ? null : addRows(frame.children, level + 1, row);
        opener.textContent = close ? "▾" : "▸";
        opener.setAttribute("aria-expanded", String(close !== null));
      };
      const opener = button("▸", toggle);
      opener.setAttribute("aria-expanded", "false");
      opener.setAttribute("aria-label", `Callees of ${frame.label}`);
      const { remark } = nodes[frame.index];
      row.cells[0].append(
        element(
          "div",
          { class: "branch", style: `padding-left:min(${12 * level}px,${10 + level / 2}vw,30vw)` },
          [
            frame.children.length > 0 ? opener : element("span"),
            functionLink(data.functions[frame.id]),
            remark ? element("span", { class: "hint" }, [`(${remark})`]) : "",
          ],
        ),
      );
      if (frame.total > root.total / 10 && frame.children.length <= 100 && level < 50) toggle();
      removers.push(() => {
        close?.();
        row.remove();
      });
    }
    return () => {
      for (const remove of removers) remove();
    };
  };
  addRows(root.children, 0, null);
  const cut =
    leftOut > 0
      ? ` The ${formatCount(leftOut)} smallest rows are left out; 'tracer report --view tree -f NAME' has them.`
      : "";
  return [
    paragraph(
      `Each row has a function's figures under this one chain of callers. A row without calls was only sampled: its times are CPU times, which its probed caller's Exclusive includes. ${MARKS_LEGEND}${cut}`,
    ),
    withSelectableRows([tableAround(columns, body)]),
  ];
}
