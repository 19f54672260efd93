// What is typed into a field with data-draft outlasts a reload of its tab. In a form with data-drafts
// that goes for every named field. Each attribute's value is the name that it is kept under.
export const DRAFTS = "[data-draft], [data-drafts] [name]";
const keyOf = (name) => `${document.body.dataset.who}\n${name}`;
// A review in any tab must know what was typed on a card, and an unsent message outlasts its tab.
const storageOf = (name) => (/^(correction|reason|outbox) /.test(name) ? localStorage : sessionStorage);
const nameOf = (field) => field.dataset.draft ?? (field.matches(DRAFTS) && `${field.form.dataset.drafts} ${field.name}`);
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

// Tabs that share a draft show the same, or one would erase what was typed in the other. Only what
// the person does is passed on: a draft that is dropped because its card has closed stays in view.
const tabs = new BroadcastChannel("drafts");
export function share(name, value) {
  store(name, value);
  if (storageOf(name) === localStorage) tabs.postMessage([keyOf(name), value]);
}

// Calls `show` with each element of the selector whose draft another tab has changed.
export function onShared(selector, draftOf, show) {
  tabs.addEventListener("message", ({ data: [key, value] }) => {
    for (const each of document.querySelectorAll(selector)) if (keyOf(draftOf(each)) === key) show(each, value);
  });
}

export const keep = (field) => share(nameOf(field), field.value);
export const forget = (field, isOwn = false) => (isOwn ? share : store)(nameOf(field), "");

onShared("[data-draft]:read-write", nameOf, (field, value) => (field.value = value));
document.addEventListener("input", ({ target }) => nameOf(target) && keep(target));
document.addEventListener("updated", () => {
  for (const field of document.querySelectorAll(DRAFTS)) {
    const draft = !restored.has(field) && stored(nameOf(field));
    if (draft && field.value === (field.defaultValue ?? "")) {
      field.value = draft;
      field.closest("details")?.setAttribute("open", "");
    }
    restored.add(field);
  }
});
