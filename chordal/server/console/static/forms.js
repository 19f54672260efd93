// Sends a form to the API. Its attributes:
//   data-api           the method and the path, in which {name} stands for a field
//   data-then          the page to go to, in which {name} stands for a field of the reply
//   data-done          the label for the request that the form has decided
//   data-approval      it sends the corrections that its card shows, and nothing else
//   data-starts-job    it is sent under one id until that has worked
//   data-files         it is sent with its files
// A field named a.b is sent as {a: {b: …}}. One with data-json is parsed. A checkbox with
// data-flag is true or false.
import { approvalBody } from "./corrections.js";
import { markGone, refresh } from "./updates.js";

const sent = new WeakMap();

const filesOf = (form) => [...form.querySelectorAll("[type=file]")].flatMap((each) => [...each.files]);

function valueOf(field) {
  if (field.type === "number") return field.valueAsNumber;
  if (!("json" in field.dataset)) return field.value;
  // A number is passed on as it was typed, since JavaScript would round a long one.
  const exact = (_, value, about) => (typeof value === "number" && JSON.rawJSON?.(about.source)) || value;
  try {
    return JSON.parse(field.value, exact);
  } catch {
    throw new Error(`${field.name.split(".").pop()} is not valid JSON. Write a number as 40.5, and text in double quotes.`);
  }
}

function fieldsOf(form) {
  const fields = {};
  for (const field of form.elements) {
    if (!field.name || !field.value || field.type === "file") continue;
    const [, group, name] = field.name.match(/^(?:(\w+)\.)?(.*)$/s);
    if ("flag" in field.dataset) fields[name] = field.checked;
    else if (field.type === "checkbox") field.checked && (fields[name] ??= []).push(field.value);
    else (group ? (fields[group] ??= Object.create(null)) : fields)[name] = valueOf(field);
  }
  return fields;
}

function withFiles(form, fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    body.append(name, typeof value === "string" ? value : JSON.stringify(value));
  }
  for (const file of filesOf(form)) {
    const parts = file.webkitRelativePath.split("/").slice(1);
    if (!parts.includes(".git")) body.append("files", file, parts.join("/") || file.name);
  }
  return body;
}

// The same content keeps its id, so sending it again after a lost reply starts no second job.
function idFor(form, fields) {
  const content = JSON.stringify([fields, filesOf(form).map((each) => [each.name, each.size, each.lastModified])]);
  if (sent.get(form)?.content !== content) {
    sent.set(form, { content, id: crypto.getRandomValues(new Uint32Array(4)).join("-") });
  }
  return sent.get(form).id;
}

const filled = (path, values) => path.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(values[name]));

async function call(form) {
  const [method, path] = form.dataset.api.split(" ");
  const isApproval = "approval" in form.dataset;
  const fields = isApproval ? {} : fieldsOf(form);
  const json = isApproval ? approvalBody(form) : JSON.stringify(fields);
  const request = "files" in form.dataset
    ? { body: withFiles(form, fields), headers: {} }
    : { body: json, headers: { "content-type": "application/json" } };
  if ("startsJob" in form.dataset) request.headers["idempotency-key"] = idFor(form, fields);
  const reply = await fetch(filled(path, fields), { method, ...request }).catch(() => {
    throw new Error("The server did not answer. Try again.");
  });
  const result = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(result.error ?? `The server answered with status ${reply.status}.`);
  return result;
}

export async function send(form) {
  if ("busy" in form.dataset || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const problem = form.querySelector(".problem");
  form.dataset.busy = "";
  problem.hidden = true;
  const message = form.querySelector("[data-enter-sends]");
  const before = message?.value;
  try {
    const result = await call(form);
    const after = message?.value;
    if (form.dataset.then) location.assign(filled(form.dataset.then, result));
    else finish(form, result);
    // What was typed meanwhile is the next message.
    if (message) message.value = after.startsWith(before) ? after.slice(before.length) : after;
  } catch (error) {
    problem.textContent = error.message;
    problem.hidden = false;
  } finally {
    delete form.dataset.busy;
  }
}

function showDecided(form, result) {
  const card = form.closest("[data-stays]");
  const ranNothing = result.verdict === "not_run";
  if (ranNothing) card.querySelector(".not-run").textContent = result.reason;
  markGone(card, ranNothing ? "Not run" : form.dataset.done);
}

function finish(form, result) {
  const shown = form.querySelector("[data-result]");
  sent.delete(form);
  if (form.dataset.done) showDecided(form, result);
  else form.reset();
  if (shown) {
    shown.textContent = result[shown.dataset.result];
    shown.parentElement.hidden = false;
  } else form.closest("dialog")?.close();
  form.querySelector("output")?.replaceChildren();
  document.querySelector("[data-follow]")?.scrollTo(0, 1e9);
  refresh();
}
