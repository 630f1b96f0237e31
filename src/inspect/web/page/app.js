// The frame: which view the address names, the list of files, and uploads.

import { address, card, get, h, load, note, problem, size, state, url } from "./dom.js";
import { kernel } from "./kernel.js";
import { kernels } from "./kernels.js";
import { object, objects } from "./object.js";
import { overview } from "./overview.js";

const VIEWS = { overview, kernels, kernel, objects, object };
const SECTIONS = [
  ["overview", "Targets"],
  ["kernels", "Kernels"],
  ["objects", "Code objects"],
];
const [main, place, picker, status] = ["main", "#place", "#picker", "#upload"].map((it) =>
  document.querySelector(it),
);

function home(files) {
  const list = (title, wanted, about = () => null) => {
    const link = (file) =>
      h("a", { href: address({ view: "overview", file: file.id }) }, file.name);
    const items = files.filter(wanted).map((file) => h("li", link(file), about(file)));
    return items.length > 0 && card(title, h("ul.files", items));
  };
  const vendor = (file) => h("span.rest", file.name.endsWith(".hipfb") ? "AMD" : "NVIDIA");
  return h(
    ".home",
    h("h1", "See inside a GPU binary"),
    h(
      "button.drop",
      { type: "button", onclick: () => picker.click() },
      h("b", "Drop a file here, or choose one"),
      h("span", "An executable, library, object, code object, fat binary, cubin or PTX"),
    ),
    list("Open files", (file) => file.source !== "example"),
    list("Examples", (file) => file.source === "example", vendor),
    note("Files stay on this machine and are never run."),
  );
}

async function view() {
  const now = state();
  const { files } = await get("files");
  if (!now.view && files[0].source === "named" && files[1].source === "example") {
    history.replaceState(null, "", address({ view: "overview", file: 0 }));
    return view();
  }
  const file =
    Object.hasOwn(VIEWS, now.view ?? "") && files.find((it) => String(it.id) === now.file);
  const short = file && (file.name.split("/").pop() || "upload");
  const links = SECTIONS.map(([to, title]) => {
    const isHere = to === now.view || to === `${now.view}s`;
    return h(
      "a",
      { href: address({ view: to, file: now.file }), "aria-current": isHere && "page" },
      title,
    );
  });
  document.title = file ? `${short} · hipstate` : "hipstate";
  place.replaceChildren(...(file ? [h("span.file", { title: file.name }, short), ...links] : []));
  if (!file) return [now.file && problem("That file is no longer open."), home(files)];
  return VIEWS[now.view]({ ...now, report: await get("report", { file: now.file }) });
}

let shown;

async function draw() {
  const { view: name, file, object: index, name: symbol } = state();
  const subject = JSON.stringify([name, file, index, symbol]);
  const isNew = subject !== shown;
  const focused = document.activeElement.id;
  shown = subject;
  if (isNew) main.replaceChildren();
  await load(main, "Reading the file…", view).ready;
  if (isNew) (document.getElementById(focused) ?? main).focus({ preventScroll: true });
}

async function upload(file) {
  const meter = h("progress", { max: file.size });
  status.replaceChildren(h("p.note", `Reading ${file.name} `, meter));
  try {
    const { upload_bytes: limit } = await get("files");
    if (file.size > limit)
      throw new Error(`an upload may have ${size(limit)}; name it on the command line instead`);
    const request = new XMLHttpRequest();
    request.upload.onprogress = (event) => (meter.value = event.loaded);
    request.open("POST", url("files", { name: file.name }));
    await new Promise((resolve) => {
      request.onloadend = resolve;
      request.send(file);
    });
    if (request.status !== 200) throw new Error(request.responseText || "the upload failed");
    status.replaceChildren();
    location.hash = address({ view: "overview", file: JSON.parse(request.responseText).id });
  } catch (error) {
    status.replaceChildren(problem(`${file.name}: ${error.message}`));
  }
}

document.querySelector("#open").addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  if (picker.files[0]) upload(picker.files[0]);
  picker.value = "";
});
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop" && event.dataTransfer.files[0]) upload(event.dataTransfer.files[0]);
  });
}
addEventListener("keydown", (event) => {
  const box = document.querySelector("#q");
  if (event.key !== "/" || !box || event.target.matches("input:not([type=checkbox])")) return;
  event.preventDefault();
  box.select();
});
addEventListener("hashchange", () => {
  status.querySelector(".problem")?.remove();
  draw();
});
draw();
