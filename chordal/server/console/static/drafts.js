// What is typed into a field with data-draft outlasts a reload of its tab. In a form with data-stays
// that goes for every named field, and they outlast its sending too.
const keyOf = (name) => `${document.body.dataset.who}\n${name}`;
// A review in any tab must know what was typed on a card, and an unsent message outlasts its tab.
const storageOf = (name) => (/^(correction|reason|outbox) /.test(name) ? localStorage : sessionStorage);
const nameOf = (field) => field.dataset.draft ?? (field.matches("[data-stays] [name]") && `${field.form.id} ${field.name}`);
const restored = new WeakSet();

export const stored = (name) => JSON.parse(storageOf(name).getItem(keyOf(name)));

export function storedUnder(start) {
  const entries = Object.entries(storageOf(start)).filter(([key]) => key.startsWith(keyOf(start)));
  return entries.map(([, value]) => JSON.parse(value));
}

export function store(name, value) {
  try {
    if (value && value.length !== 0) storageOf(name).setItem(keyOf(name), JSON.stringify(value));
    else storageOf(name).removeItem(keyOf(name));
  } catch {
    // It is full. The page itself still has the text.
  }
}

export const keep = (field) => store(nameOf(field), field.value);
export const forget = (field) => store(nameOf(field), "");
export const isBeingTyped = (part) => document.hasFocus() && part.matches(":focus-within");

// Tabs that share a draft show the same, or one would erase what was typed in the other.
addEventListener("storage", ({ key }) => {
  for (const field of document.querySelectorAll("[data-draft]:read-write")) {
    if (key === keyOf(nameOf(field)) && !isBeingTyped(field)) field.value = stored(nameOf(field)) ?? "";
  }
});
document.addEventListener("input", ({ target }) => nameOf(target) && keep(target));
document.addEventListener("updated", () => {
  for (const field of document.querySelectorAll("[data-draft], [data-stays] [name]")) {
    const draft = !restored.has(field) && stored(nameOf(field));
    if (draft && field.value === (field.defaultValue ?? "")) {
      field.value = draft;
      field.closest("details")?.setAttribute("open", "");
    }
    restored.add(field);
  }
});
