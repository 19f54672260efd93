// The files that are chosen for a form, or dropped anywhere on a page that has data-drop.
const chosen = new WeakMap();
const TABLE = /\.(csv|tsv|xls[xmb]?|ods)$/i;
const zone = () => document.querySelector("[data-drop]:has(.pick:not([hidden]))");

// Each with its path.
export const filesOf = (form) => [...(chosen.get(form) ?? [])];

export function setFiles(form, files) {
  chosen.set(form, new Map(files.filter(([path]) => !path.split("/").includes(".git"))));
  const [shown, names] = [form.querySelector("[data-chosen]"), filesOf(form).map(([path]) => path)];
  shown.hidden = !names.length;
  for (const each of form.querySelectorAll("[data-for-tables]")) each.hidden = each.disabled = !names.some((name) => TABLE.test(name));
  shown.querySelector("output").textContent = names.slice(0, 3).join(", ") + (names.length > 3 ? ` + ${(names.length - 3).toLocaleString()}` : "");
}

// Another file of the same name is kept too, under a number.
function add(form, files) {
  const all = new Map(filesOf(form));
  const isSame = (one, other) => one.size === other.size && one.lastModified === other.lastModified;
  for (const [path, file] of files) {
    let free = path;
    for (let n = 2; all.has(free) && !isSame(all.get(free), file); n++) free = path.replace(/(\.[^./]*)?$/, ` (${n})$1`);
    all.set(free, file);
  }
  setFiles(form, [...all]);
}

async function* inside(entry, path) {
  if (entry.isFile) return yield [path, await new Promise((found, failed) => entry.file(found, failed))];
  const reader = entry.createReader();
  for (let some; (some = await new Promise((found, failed) => reader.readEntries(found, failed))).length; ) {
    for (const each of some) yield* inside(each, path ? `${path}/${each.name}` : each.name);
  }
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[type=file]")) return;
  add(target.form, [...target.files].map((file) => [file.webkitRelativePath.replace(/^[^/]*\//, "") || file.name, file]));
  target.value = "";
});

document.addEventListener("click", ({ target }) => target.matches("[data-clear]") && setFiles(target.form, []));

document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  zone()?.setAttribute("data-dragged", "");
});
document.addEventListener("dragleave", () => zone()?.removeAttribute("data-dragged"));

document.addEventListener("drop", async (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  const form = zone()?.closest("form");
  if (!form) return;
  zone().removeAttribute("data-dragged");
  const items = [...event.dataTransfer.items].filter((each) => each.kind === "file");
  const [dropped, files] = [items.map((each) => each.webkitGetAsEntry() ?? each.getAsFile()), []];
  try {
    for (const each of dropped) {
      if (each instanceof File) files.push([each.name, each]);
      else for await (const found of inside(each, each.isDirectory && dropped.length === 1 ? "" : each.name)) files.push(found);
    }
    add(form, files);
  } catch (error) {
    Object.assign(form.querySelector(".problem"), { textContent: error.message, hidden: false });
  }
});
