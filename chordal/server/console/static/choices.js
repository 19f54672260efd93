// A form with data-choose opens its action, with the values that are ticked under that name.
// With data-remembers, a tick outlasts another page, sort or filter of its list.
import { store, stored } from "./drafts.js";

const boxes = (form) => [...form.elements].filter((each) => each.matches("[type=checkbox]:not([data-all]):enabled"));
export const ticked = (form) => boxes(form).filter((each) => each.checked);

const remembers = (form) => "remembers" in form.dataset;
const nameOf = (form) => `ticks ${form.action}`;
const chosen = (form) => (remembers(form) ? (stored(nameOf(form)) ?? []) : ticked(form).map((each) => each.value));

export function choose(form) {
  location.assign(`${form.action}${form.action.includes("?") ? "&" : "?"}${form.dataset.choose}=${chosen(form)}`);
}

// Forgets the ticks that this page's address has under that name.
export function untick(name) {
  const list = nameOf({ action: location.origin + location.pathname });
  const used = new Set(new URLSearchParams(location.search).get(name)?.split(","));
  store(list, stored(list)?.filter((each) => !used.has(each)));
}

function show() {
  for (const form of document.querySelectorAll("[data-choose]")) {
    const values = new Set(chosen(form));
    for (const each of boxes(form)) each.checked = values.has(each.value);
    for (const each of form.elements) {
      if (each.matches("[data-all]")) each.checked = values.size > 0 && boxes(form).every((box) => box.checked);
      if (each.matches("[data-untick]")) each.hidden = !values.size;
    }
    form.querySelector("button").disabled = !values.size;
    form.querySelector("button span").textContent = values.size ? `\u00a0(${values.size})` : "";
  }
}

document.addEventListener("input", ({ target }) => {
  const { form } = target;
  if (!form?.dataset.choose) return;
  for (const each of target.matches("[data-all]") ? boxes(form) : []) each.checked = target.checked;
  if (remembers(form)) {
    const values = new Set(chosen(form));
    for (const each of boxes(form)) values[each.checked ? "add" : "delete"](each.value);
    store(nameOf(form), [...values]);
  }
  show();
});

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-untick]")) return;
  store(nameOf(target.form), []);
  show();
});

document.addEventListener("updated", show);
