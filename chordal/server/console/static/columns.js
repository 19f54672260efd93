// The columns that a new table is to have. The tab keeps them, for another try or the next table.
import { store, stored } from "./drafts.js";

const partsOf = (line) => [...line.querySelectorAll("[data-part]")];

export function columnsOf(form) {
  const columns = new Map();
  for (const line of form.querySelectorAll("[data-column]")) {
    const [name, type, choices] = partsOf(line).map((each) => each.value.trim());
    const values = choices.split(",").map((each) => each.trim()).filter(Boolean);
    if (!name) continue;
    if (columns.has(name)) throw new Error(`Two columns are named "${name}".`);
    if (type === "choice" && values.length < 2) throw new Error(`Give "${name}" two or more values, with commas between.`);
    columns.set(name, type === "choice" ? values : type);
  }
  if (!columns.size) throw new Error("Name at least one column to fill in.");
  return Object.fromEntries(columns);
}

function addLine() {
  const button = document.querySelector("[data-add-column]"), line = button.previousElementSibling.cloneNode(true);
  for (const each of line.querySelectorAll("input")) each.value = "";
  button.before(line);
  return line;
}

for (const [place, values] of ((document.querySelector("[data-columns]") && stored("columns")) || []).entries()) {
  const line = place ? addLine() : document.querySelector("[data-column]");
  partsOf(line).forEach((each, n) => (each.value = values[n]));
}

document.addEventListener("input", ({ target }) => {
  const lines = [...(target.closest("[data-columns]")?.querySelectorAll("[data-column]") ?? [])];
  if (lines.length) store("columns", lines.map((line) => partsOf(line).map((each) => each.value)).filter(([name]) => name));
});

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-add-column]")) return;
  const line = addLine();
  line.firstElementChild.focus();
});
