// A correction of a call's arguments. It is written into the card as it is typed, and what is sent
// is taken from there, so a value that the browser has put into a field by itself is never sent.
import { onShared, share, store, stored } from "./drafts.js";

const typed = new WeakMap(), before = new WeakMap(), restored = new WeakSet();
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;

const shownFor = (field) => field.closest(".request").querySelectorAll("[data-field]")[field.dataset.argument];
const draftOf = (part) => `correction ${part.closest(".request").dataset.request}`;
const corrected = (form) => [...form.querySelectorAll("[data-argument]")].filter((each) => typed.has(shownFor(each)));

// Null if it is as it was. A number stays as it was typed, since JavaScript would round a long one.
function written(field) {
  const { control } = field.dataset;
  if (control === "choice") {
    const [option] = field.selectedOptions;
    return option.defaultSelected ? null : { json: option.value, text: option.text };
  }
  const original = field.defaultValue.replace(/\r\n?/g, "\n");
  const text = control !== "text" ? field.value.trim() : original.includes("\n") ? field.value : field.value.trimEnd();
  if (field.value === original || text === original) return null;
  if (!text.trim() && "nullable" in field.dataset) return { json: "null", text: "none" };
  return { json: control === "text" ? JSON.stringify(text) : text, text: text || "…" };
}

function show(field) {
  const shown = shownFor(field), change = written(field);
  const inSentence = [...field.closest(".request").querySelectorAll("[data-value-of]")];
  for (const each of [shown, ...inSentence.filter((one) => one.dataset.valueOf === shown.dataset.field)]) {
    if (!before.has(each)) before.set(each, [...each.childNodes]);
    each.replaceChildren(...(change ? [change.text] : before.get(each)));
    each.toggleAttribute("data-corrected", Boolean(change));
  }
  if (change) typed.set(shown, change.json);
  else typed.delete(shown);
  field.form.toggleAttribute("data-changed", corrected(field.form).length > 0);
}

export function showCorrection(field) {
  show(field);
  share(draftOf(field), corrected(field.form).map((each) => [each.dataset.argument, each.value]));
}

function restore(form, pairs) {
  const draft = new Map(pairs);
  restored.add(form);
  for (const field of form.querySelectorAll("[data-argument]")) {
    const value = draft.get(field.dataset.argument);
    if (value === undefined && !typed.has(shownFor(field))) continue;
    field.value = value ?? field.defaultValue ?? field.querySelector("[selected]")?.value;
    field.closest("details").open = true;
    show(field);
  }
}

// A card gets the corrections that were typed into it before it came to this page, or in another tab.
const OPEN = ".request:not([data-gone]) [data-approval]";
onShared(OPEN, draftOf, restore);
document.addEventListener("updated", () => {
  for (const form of document.querySelectorAll(OPEN)) if (!restored.has(form)) restore(form, stored(draftOf(form)));
});

// `isOwn` is for a card that this page has decided. Its corrections stay in view.
export function dropCorrections(card, isOwn) {
  (isOwn ? share : store)(draftOf(card), []);
  for (const each of isOwn ? [] : card.querySelectorAll("[data-corrected]")) {
    each.replaceChildren(...before.get(each));
    each.removeAttribute("data-corrected");
  }
}

export function approvalBody(form, seen) {
  const pairs = corrected(form).map((field) => {
    const [{ control, label }, json] = [field.dataset, typed.get(shownFor(field))];
    if (control === "number" && !NUMBER.test(json) && !(json === "null" && "nullable" in field.dataset)) {
      throw new Error(`${label} should be a number with no commas or signs of currency, such as 1250.`);
    }
    try {
      JSON.parse(json);
    } catch {
      throw new Error(`${label} is not valid JSON. Write a number as 40.5, and text in double quotes.`);
    }
    return `${JSON.stringify(shownFor(field).dataset.field)}:${json}`;
  });
  return `{"seen_messages":${JSON.stringify(seen)}${pairs.length ? `,"arguments":{${pairs}}` : ""}}`;
}
