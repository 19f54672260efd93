// Sends a form to the API. Its attributes:
//   data-api             the method and the path, in which {name} stands for a field
//   data-api-if-blank    the same, for when nothing has been typed
//   data-then            the page to go to, in which {name} stands for a field of the reply
//   data-approval        it sends its card's corrections
//   data-goes-on         it lets a job go on, and so sends the customer's messages that its card showed
//   data-unticks         the choice that opened this page, whose ticks are cleared once it is sent
//   data-starts-job      it is sent under one id until that has worked
//   data-stays           its drafts outlast its sending
//   data-files           it is sent with its files
//   data-needs-current   it is not sent while the page has yet to show a change of its address
//   data-failure         what to say in place of the API's error
// A field named a.b is sent as {a: {b: …}}. One with data-json is parsed, and one with data-amount
// is a number or a word. One with data-trim loses the spaces typed around it. A checkbox with data-flag
// is true or false. A group of fields with data-needs-one is not sent all blank, and says so in those words.
import { call, newId, withFiles } from "./api.js";
import { untick } from "./choices.js";
import { columnsOf } from "./columns.js";
import { approvalBody } from "./corrections.js";
import { DRAFTS, forget } from "./drafts.js";
import { filesOf } from "./files.js";
import { decided } from "./queue.js";
import { lookAgain, seenMessages } from "./seen_messages.js";
import { isCurrent, refresh } from "./updates.js";

const sent = new WeakMap();

function amountOf(field) {
  const text = field.value.trim().toLowerCase();
  if (["none", "default"].includes(text)) return text;
  // In much of the world, a point marks the thousands.
  if (/^\d+(\.\d+)?$/.test(text) && !/^[1-9]\d{0,2}\.\d{3}$/.test(text)) return Number(text);
  throw new Error(`"${field.value}" is not a plain number. Write it as 1250 or 12.50.`);
}

const textOf = (field) => ("trim" in field.dataset && field.value !== field.defaultValue ? field.value.trim() : field.value);

function valueOf(field) {
  if (field.type === "number") return field.valueAsNumber;
  if ("amount" in field.dataset) return amountOf(field);
  if (!("json" in field.dataset)) return textOf(field);
  // A number is passed on as it was typed, since JavaScript would round a long one.
  const exact = (_, value, about) => (typeof value === "number" && JSON.rawJSON?.(about.source)) || value;
  try {
    return JSON.parse(field.value, exact);
  } catch {
    throw new Error(`${field.name.split(".").pop()} is not valid JSON. Write a number as 40.5, and text in double quotes.`);
  }
}

function fieldsOf(form) {
  const fields = form.querySelector("[data-columns]") ? { fields: columnsOf(form) } : {};
  for (const field of form.elements) {
    if (!field.name || !textOf(field) || field.matches(":disabled")) continue;
    const [, group, name] = field.name.match(/^(?:(\w+)\.)?(.*)$/s);
    if ("flag" in field.dataset) fields[name] = field.checked;
    else (group ? (fields[group] ??= Object.create(null)) : fields)[name] = valueOf(field);
  }
  return fields;
}

// The same content keeps its id, so sending it again after a lost reply starts no second job.
function idFor(form, fields) {
  const content = JSON.stringify([fields, filesOf(form).map(([path, file]) => [path, file.size, file.lastModified])]);
  if (sent.get(form)?.content !== content) sent.set(form, { content, id: newId() });
  return sent.get(form).id;
}

const filled = (path, values) => path.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(values[name]));

function check(form) {
  if ("needsCurrent" in form.dataset && !isCurrent()) throw new Error("The page does not show your last choice yet. Look again.");
  const group = form.querySelector("[data-needs-one]");
  if (group && ![...group.querySelectorAll("[name]")].some((each) => each.value.trim())) throw new Error(group.dataset.needsOne);
  const others = [...(form.closest("[data-request]")?.querySelectorAll("[data-unsent]") ?? [])];
  const unsent = others.find((each) => each.form !== form && each.value.trim());
  if (unsent) throw new Error(`You have typed ${unsent.dataset.unsent}, which this would not send. Send it or clear it.`);
}

function submitted(form) {
  check(form);
  const fields = "approval" in form.dataset ? {} : fieldsOf(form);
  const isBlank = form.dataset.apiIfBlank && !fields.text?.trim();
  const [method, path] = (isBlank ? form.dataset.apiIfBlank : form.dataset.api).split(" ");
  const seen = "goesOn" in form.dataset ? seenMessages(form) : undefined;
  let body = "approval" in form.dataset ? approvalBody(form, seen) : JSON.stringify({ ...(!isBlank && fields), seen_messages: seen });
  if ("files" in form.dataset) body = withFiles(fields, filesOf(form));
  return call(method, filled(path, fields), body, "startsJob" in form.dataset && idFor(form, fields));
}

export async function send(form) {
  if ("busy" in form.dataset || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const problem = form.querySelector(".problem");
  form.dataset.busy = "";
  problem.hidden = true;
  try {
    const result = await submitted(form);
    for (const each of "stays" in form.dataset ? [] : form.querySelectorAll(DRAFTS)) forget(each);
    if (form.dataset.unticks) untick(form.dataset.unticks);
    if (form.dataset.then) return location.assign(filled(form.dataset.then, result));
    finish(form, result);
  } catch (error) {
    problem.textContent = form.dataset.failure || error.message;
    problem.dataset.status = error.status;
    problem.hidden = false;
    if (error.status === 409 && "goesOn" in form.dataset) lookAgain(form);
  } finally {
    delete form.dataset.busy;
  }
  refresh();
}

function finish(form, result) {
  const [shown, card] = [form.querySelector("[data-result]"), form.closest("[data-request]")];
  if (card) decided(card, result);
  else form.reset();
  if (shown) {
    shown.textContent = result[shown.dataset.result];
    shown.parentElement.hidden = false;
  } else form.closest("dialog")?.close();
}
