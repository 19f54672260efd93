// What is typed into a field with data-draft outlasts a reload of its tab. With data-stays, it
// also outlasts the sending of its form.
const keyOf = (name) => `${document.body.dataset.who}\n${name}`;
const restored = new WeakSet();

export const stored = (name) => JSON.parse(sessionStorage.getItem(keyOf(name)));

export function store(name, value) {
  try {
    if (value?.length) sessionStorage.setItem(keyOf(name), JSON.stringify(value));
    else sessionStorage.removeItem(keyOf(name));
  } catch {
    // It is full. The page itself still has the text.
  }
}

export const keep = (field) => store(field.dataset.draft, field.value);
export const forget = (field) => store(field.dataset.draft, "");

document.addEventListener("input", ({ target }) => target.dataset.draft && keep(target));
document.addEventListener("updated", () => {
  for (const field of document.querySelectorAll("[data-draft]")) {
    if (!restored.has(field)) field.value ||= stored(field.dataset.draft) ?? "";
    restored.add(field);
  }
});
