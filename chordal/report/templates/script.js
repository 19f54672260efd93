// The page is complete without this. It adds the filter, and opens a subtask that is linked to.
const filter = document.getElementById("filter");
const subtasks = [...document.querySelectorAll("#list > details")];
let texts;

function narrow() {
  texts ??= subtasks.map((each) => each.textContent.toLowerCase());
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  subtasks.forEach((each, n) => (each.hidden = !words.every((word) => texts[n].includes(word))));
  const shown = subtasks.filter((each) => !each.hidden).length;
  document.getElementById("matches").value = words.length ? `${shown} of ${subtasks.length}` : "";
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target?.matches("details")) return;
  for (let each = target; each; each = each.parentElement.closest("details")) {
    each.open = true;
    each.hidden = false;
  }
  target.scrollIntoView();
}

filter?.addEventListener("input", narrow);
document.addEventListener("click", (event) => {
  reveal(event.target.closest("a")?.getAttribute("href") ?? "");
});
reveal(location.hash);
