// Connects the page's controls to forms.js and updates.js.
import { showCorrection } from "./corrections.js";
import { send } from "./forms.js";
import { refresh, start } from "./updates.js";

let typing;

function filter(form) {
  const query = String(new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));
  history.replaceState(null, "", location.pathname + (query && `?${query}`));
  refresh();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-api], [data-filter]")) return;
  event.preventDefault();
  form.dataset.api ? send(form) : filter(form);
});

document.addEventListener("input", ({ target }) => {
  const form = target.form;
  if (form?.matches("[data-filter]")) {
    clearTimeout(typing);
    typing = setTimeout(filter, 200, form);
  }
  // A browser that restores a field may announce that as input too.
  if (target.matches("[data-argument]") && target === document.activeElement) showCorrection(target);
  if (target.matches(".attach input")) target.nextElementSibling.textContent = target.files.length || "";
});

document.addEventListener("click", ({ target }) => {
  const dialog = document.getElementById(target.closest("[data-open]")?.dataset.open);
  for (const each of dialog?.querySelectorAll("[data-own]") ?? []) each.hidden = true;
  dialog?.showModal();
  target.closest("[data-close]")?.closest("dialog").close();
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.firstElementChild.contains(target)) menu.open = false;
  }
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
  if (key !== "Enter" || event.isComposing || !target.matches("textarea")) return;
  if (event.ctrlKey || event.metaKey || (target.matches("[data-enter-sends]") && !event.shiftKey)) {
    event.preventDefault();
    target.form.requestSubmit();
  }
});

start();
