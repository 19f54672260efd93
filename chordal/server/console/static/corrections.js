// A correction of a call's arguments. It is written into the card as it is typed, and what is sent
// is taken from there, so a value that the browser has put into a field by itself is never sent.
const typed = new WeakMap();

const shownFor = (field) => field.closest(".request").querySelectorAll("[data-field]")[field.dataset.argument];
const fieldsOf = (form) => [...form.querySelectorAll("[data-argument]")];

// As JSON. A number stays as it was typed, since JavaScript would round a long one.
function written(field) {
  const isOneLine = !field.defaultValue.includes("\n");
  const text = isOneLine ? field.value.trimEnd() : field.value;
  if (!text.trim() && ("nullable" in field.dataset || "json" in field.dataset)) return { json: "null", text: "null" };
  if ("json" in field.dataset) return { json: text, text };
  return { json: JSON.stringify(text), text: text || '""' };
}

export function showCorrection(field) {
  const shown = shownFor(field);
  const before = typed.get(shown)?.before ?? shown.textContent;
  const { json, text } = written(field);
  const isChanged = field.value !== field.defaultValue.replace(/\r\n?/g, "\n") && text !== before;
  typed.set(shown, { before, json });
  shown.textContent = isChanged ? text : before;
  shown.toggleAttribute("data-corrected", isChanged);
  field.form.toggleAttribute("data-changed", fieldsOf(field.form).some((each) => "corrected" in shownFor(each).dataset));
}

export function approvalBody(form) {
  const corrected = fieldsOf(form).filter((field) => "corrected" in shownFor(field).dataset);
  const pairs = corrected.map((field) => {
    const [name, { json }] = [shownFor(field).dataset.field, typed.get(shownFor(field))];
    try {
      JSON.parse(json);
    } catch {
      throw new Error(`${name} is not valid JSON. Write a number as 40.5, and text in double quotes.`);
    }
    return `${JSON.stringify(name)}:${json}`;
  });
  return pairs.length ? `{"arguments":{${pairs}}}` : "{}";
}
