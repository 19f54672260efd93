// The columns that a new table is to have.
export function columnsOf(form) {
  const columns = new Map();
  for (const line of form.querySelectorAll("[data-column]")) {
    const [name, type, choices] = [...line.querySelectorAll("[data-part]")].map((each) => each.value.trim());
    const values = choices.split(",").map((each) => each.trim()).filter(Boolean);
    if (!name) continue;
    if (columns.has(name)) throw new Error(`Two columns are named "${name}".`);
    if (type === "choice" && values.length < 2) throw new Error(`Give "${name}" two or more values, with commas between.`);
    columns.set(name, type === "choice" ? values : type);
  }
  if (!columns.size) throw new Error("Name at least one column to fill in.");
  return Object.fromEntries(columns);
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-add-column]")) return;
  const line = target.previousElementSibling.cloneNode(true);
  for (const each of line.querySelectorAll("input")) each.value = "";
  target.before(line);
  line.firstElementChild.focus();
});
