// Connects the page's controls to the other scripts.
import "./bulk.js";
import "./columns.js";
import "./documents.js";
import "./files.js";
import "./queue.js";
import "./drafts.js";
import { hasUnsent } from "./chat.js";
import { choose, ticked } from "./choices.js";
import { send } from "./forms.js";
import { go, start } from "./updates.js";

let typing;

// data-filter: its fields are the page's address. One with data-joins has the values that are ticked.
function filter(form) {
  clearTimeout(typing);
  for (const each of form.querySelectorAll("[data-joins]")) each.value = ticked(form).map((box) => box.value);
  const query = String(new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));
  go(location.pathname + (query && `?${query}`));
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.matches(".who") && hasUnsent() && !confirm(form.dataset.confirm)) event.preventDefault();
  else if (form.matches(".who")) sessionStorage.setItem("signing out", "yes");
  if (!form.matches("[data-api], [data-filter], [data-choose]")) return;
  event.preventDefault();
  if (form.dataset.api) send(form);
  else if (form.dataset.choose) choose(form);
  else filter(form);
});

document.addEventListener("input", ({ target }) => {
  const form = target.form;
  if (form?.matches("[data-filter]")) {
    clearTimeout(typing);
    if (target.matches("select, [type=checkbox]")) filter(form);
    else typing = setTimeout(filter, 200, form);
  }
});

document.addEventListener("click", async (event) => {
  const { target } = event;
  const dialog = document.getElementById(target.closest("[data-open]")?.dataset.open);
  for (const each of dialog?.querySelectorAll("[data-own]") ?? []) each.hidden = true;
  dialog?.showModal();
  target.closest("[data-close]")?.closest("dialog").close();
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.firstElementChild.contains(target)) menu.open = false;
  }
  // data-update: the link changes this page in place, and then gives that element the focus.
  const isRow = target.closest("#rows td") && !target.closest("input") && getSelection().isCollapsed;
  const link = isRow ? target.closest("tr").querySelector("a") : target.closest("a[data-update]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const next = link.dataset.update;
  await go(link.href);
  const shown = document.getElementById(next);
  (shown?.matches("tr") ? shown.querySelector("a") : shown)?.focus();
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
  if (key === "Escape" && target.closest("#opened")) document.getElementById("close-row").click();
  if (key !== "Enter" || event.isComposing || !target.matches("textarea")) return;
  if (event.ctrlKey || event.metaKey || (target.matches("[data-enter-sends]") && !event.shiftKey)) {
    event.preventDefault();
    target.form.requestSubmit();
  }
});

// What was typed goes only once signing out has worked.
if (sessionStorage.getItem("signing out") && !document.body.dataset.who) for (const each of [sessionStorage, localStorage]) each.clear();
sessionStorage.removeItem("signing out");
start();
