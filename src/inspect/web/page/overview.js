// A file's targets as a chart, and whether it runs on a given GPU.

import {
  address,
  amend,
  card,
  count,
  counted,
  get,
  h,
  isNvidia,
  load,
  note,
  size,
  state,
  table,
} from "./dom.js";

const GPUS = {
  gfx803: "Radeon RX 580",
  gfx900: "Radeon RX Vega",
  gfx906: "Radeon VII, MI50",
  gfx908: "MI100",
  gfx90a: "MI210, MI250",
  gfx942: "MI300",
  gfx950: "MI350",
  gfx1030: "Radeon RX 6800, 6900",
  gfx1100: "Radeon RX 7900",
  gfx1151: "Ryzen AI Max",
  gfx1201: "Radeon RX 9070",
  sm_75: "T4, GeForce RTX 20",
  sm_80: "A100",
  sm_86: "GeForce RTX 30",
  sm_89: "L40, GeForce RTX 40",
  sm_90: "H100",
  sm_100: "B200",
  sm_120: "GeForce RTX 50",
};

export function overview({ file, report }) {
  const elsewhere = report.kpack.map(
    (it) => `Its code was split out into kpack archives, as ${it.name}.`,
  );
  const remarks = [...elsewhere, ...report.remarks].map((it) => note(it));
  if (!report.targets.length)
    return h(".page", card("No GPU code", note("This file holds none."), remarks));
  const total = (key) => report.targets.reduce((sum, row) => sum + row[key], 0);
  const figures = [
    ["Targets", count(report.targets.length)],
    ["Kernels", count(total("kernels"))],
    ["Code objects", count(total("code_objects"))],
    ["In the file", size(total("stored_bytes"))],
    ["Unpacked", size(total("bytes"))],
  ];
  return h(
    ".page",
    h(
      "dl.figures",
      figures.map(([title, value]) => h(".card", h("dt", title), h("dd", value))),
    ),
    card("Targets", chart(file, report.targets), remarks),
    card("Will it run on…", check(file, isNvidia(report.targets[0].target))),
  );
}

function chart(file, targets) {
  const most = targets.reduce((it, row) => Math.max(it, row.bytes, row.stored_bytes), 1);
  const bar = (kind, bytes) => h(`.bar.${kind}`, { style: { width: `${(100 * bytes) / most}%` } });
  const rows = targets.map((row) => [
    h("a.mono", { href: address({ view: "kernels", file, target: row.target }) }, row.target),
    h("span.rest", GPUS[row.target.split(":")[0]]),
    h("td.bars", h("", bar("unpacked", row.bytes), bar("stored", row.stored_bytes))),
    size(row.stored_bytes),
    size(row.bytes),
    count(row.kernels),
  ]);
  const key = h("th", h("i.swatch.stored"), "In the file", h("i.swatch.unpacked"), "Unpacked");
  return table(["Target", "Such as", key, ">In the file", ">Unpacked", ">Kernels"], rows);
}

function check(file, nvidia) {
  const result = h("", { id: "verdict", "aria-live": "polite" });
  const placeholder = nvidia ? "sm_90" : "gfx90a:xnack-";
  const input = h("input.mono", {
    id: "gpu",
    placeholder,
    "aria-label": "Target",
    value: state().gpu,
  });
  const ask = (target) => {
    input.value = target;
    amend({ gpu: target });
    if (target)
      load(result, "Checking…", async () => verdict(target, await get("compat", { file, target })));
  };
  const onsubmit = (event) => {
    event.preventDefault();
    ask(input.value.trim());
  };
  const known = Object.entries(GPUS).filter(([target]) => isNvidia(target) === nvidia);
  const chips = known.map(([target, title]) =>
    h("button.chip", { type: "button", onclick: () => ask(target) }, title),
  );
  ask(input.value);
  return [h("form.controls", { onsubmit }, input, h("button", "Check"), chips), result];
}

function verdict(target, answer) {
  const failed = answer.bundles.filter((bundle) => !bundle.selected);
  if (answer.compatible) {
    const loaded = [...new Set(answer.bundles.map((bundle) => bundle.selected))]
      .filter(Boolean)
      .join(", ");
    return h("p.verdict.yes", h("b", "Yes."), ` ${target} would load the code for ${loaded}.`);
  }
  const reasons = new Map();
  for (const { target: has, reason } of failed.flatMap((it) => it.rejected)) {
    reasons.set(reason, (reasons.get(reason) ?? new Set()).add(has));
  }
  const rows = [...reasons].map(([reason, targets]) => [[...targets].join(", "), reason]);
  const flag = failed.find((bundle) => bundle.flag)?.flag;
  const share = ` Code for ${target} is missing from ${count(failed.length)} of ${counted(answer.bundles.length, "bundle")}.`;
  return [
    h("p.verdict.no", h("b", "No."), share, flag && [" Rebuild with ", h("code", flag), "."]),
    table(["It has", "But"], rows),
  ];
}
