// The table of kernels. The server searches and sorts, and sends a page at a time.

import { address, amend, count, counted, get, h, isNvidia, load, name, note } from "./dom.js";
import { pager, search, select, state, table } from "./dom.js";

function columns(nvidia) {
  return [
    ["vgprs", nvidia ? "Registers" : "VGPRs", (it) => it.vgprs],
    !nvidia && ["sgprs", "SGPRs", (it) => it.sgprs],
    !nvidia && ["spills", "Spills", (it) => it.vgpr_spills + it.sgpr_spills],
    ["lds_bytes", nvidia ? "Shared" : "LDS", (it) => it.lds_bytes],
    ["scratch_bytes", nvidia ? "Stack" : "Scratch", (it) => it.scratch_bytes],
    ["kernarg_size", "Arg bytes", (it) => it.kernarg_size],
    ["code_bytes", "Code", (it) => it.code_bytes],
    !nvidia && ["occupancy", "Waves", (it) => it.occupancy?.waves],
  ].filter(Boolean);
}

export function kernels({ file, target, report }) {
  const numbers = columns(report.targets.every((row) => isNvidia(row.target)));
  const results = h(".results");
  const redraw = () => load(results, "Searching…", async () => page(file, numbers, redraw));
  const choose = (chosen) => {
    amend({ target: chosen, page: null });
    redraw();
  };
  const targets = [["", "All targets"], ...report.targets.map((row) => [row.target, row.target])];
  const controls = [
    search("Search kernels (press /)", redraw),
    select("target", "Target", target ?? "", targets, choose),
  ];
  return h(".page.wide", h(".controls", controls), redraw());
}

async function page(file, numbers, redraw) {
  const { q, target, sort = "name", descending, page: wanted } = state();
  const found = await get("kernels", { file, q, target, sort, descending, page: wanted });
  const heading = (key, title, isNumber) => {
    const onclick = () => {
      amend({ sort: key, descending: key === sort ? !descending : isNumber, page: null });
      redraw();
    };
    const order = key === sort && (descending ? "descending" : "ascending");
    const button = h("button", { id: `sort-${key}`, type: "button", onclick }, title);
    return h(`th.${isNumber ? "number" : key}`, { "aria-sort": order }, button);
  };
  const rows = found.rows.map((kernel) => {
    const href = address({ view: "kernel", file, object: kernel.code_object, name: kernel.name });
    const cells = numbers.map(([key, , read]) => {
      const value = read(kernel);
      const kind = !value ? "rest" : key === "spills" ? "warning" : "";
      return h(`td.number.${kind}`, value == null ? "–" : count(value));
    });
    const link = h("a", { href, title: kernel.demangled }, name(kernel.demangled));
    return [h("td.name", link), h("td.mono", kernel.target), ...cells];
  });
  const headings = [heading("name", "Kernel", false), heading("target", "Target", false)];
  headings.push(...numbers.map(([key, title]) => heading(key, title, true)));
  const total = h("span", { id: "total", role: "status" }, counted(found.total, "kernel"));
  return [
    h(".summary", total, pager(found.page, found.pages, redraw)),
    rows.length ? h(".card.flush.kernels", table(headings, rows)) : note("No kernel matches."),
  ];
}
