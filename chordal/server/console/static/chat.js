// Sends a chat's messages in order. Each waits in the browser's storage, under its id, until the
// server has it. So no reload, closed tab or lost connection loses one, or sends it twice.
import { call, newId, withFiles } from "./api.js";
import { keep, store, storedUnder } from "./drafts.js";
import { filesOf, setFiles } from "./files.js";
import { keepingPlace, showLatest } from "./merging.js";
import { refresh } from "./updates.js";

const form = document.querySelector("[data-composer]");
const { phrases, refusals, fields } = JSON.parse(form?.dataset.composer ?? "{}");
const box = form?.elements.goal;
const outbox = [];
let isSending = false, isCutOff = false;

const isHere = ({ to }) => to.thread === fields.thread && to.scope === fields.scope;

// One key for each, since another tab may have messages too.
const save = ({ files, ...message }) => store(`outbox ${message.id}`, { ...message, hadFiles: files.length > 0 });
const saved = () => storedUnder("outbox ").sort((one, other) => one.at - other.at);
export const hasUnsent = () => saved().length > 0;

function drop(message) {
  store(`outbox ${message.id}`, null);
  return message;
}

function element(tag, className, textContent) {
  return Object.assign(document.createElement(tag), { className, textContent, dir: "auto" });
}

function show() {
  const shown = outbox.filter(isHere).map(({ text }) => {
    const entry = element("div", "entry unsent", "");
    entry.append(element("p", "bubble said", text), element("p", "speaker", isCutOff ? phrases.unsent : phrases.sending));
    return entry;
  });
  keepingPlace(() => document.getElementById("outbox").replaceChildren(...shown));
}

function giveBack({ text, files = [] }, why) {
  box.value = [text, box.value].filter(Boolean).join("\n");
  keep(box);
  setFiles(form, [...files, ...filesOf(form)]);
  Object.assign(form.querySelector(".problem"), { textContent: why, hidden: false });
}

async function sendAll() {
  if (isSending) return;
  isSending = true;
  for (let message; (message = outbox[0]); show()) {
    try {
      await call("POST", "/v1/jobs", withFiles({ ...message.to, goal: message.text }, message.files), message.id);
      isCutOff = false;
      drop(message);
      await refresh();
      outbox.shift();
    } catch (error) {
      if (error.status === 401) return;
      isCutOff = !error.status || error.status >= 502;
      if (isCutOff) {
        show();
        await new Promise((later) => setTimeout(later, 2000));
      } else giveBack(drop(outbox.shift()), refusals[error.status] ?? refusals.other ?? error.message);
    }
  }
  isSending = false;
}

form?.addEventListener("submit", (event) => {
  event.preventDefault();
  const files = filesOf(form), text = box.value.trim() ? box.value : files.map(([path]) => path).join(", ");
  if (!text) return;
  const limit = form.dataset.mostBytes;
  if (files.reduce((size, [, file]) => size + file.size, 0) > limit) return giveBack({ text: "" }, phrases.too_large);
  // It answers only a question that its writer can see, and has not answered yet.
  const asked = [...document.querySelectorAll("[data-asks]")].map((each) => each.dataset.asks);
  const answers = asked.findLast((id) => outbox.every((each) => each.to.answers !== id)) ?? "none";
  outbox.push({ id: newId(), at: performance.timeOrigin + performance.now(), to: { ...fields, answers }, text, files });
  save(outbox.at(-1));
  box.value = "";
  keep(box);
  setFiles(form, []);
  form.querySelector(".problem").hidden = true;
  show();
  showLatest();
  sendAll();
});

// After the draft is back in its box.
document.addEventListener("updated", () => form && queueMicrotask(() => {
  for (const { hadFiles, ...message } of saved()) {
    if (!hadFiles) outbox.push({ ...message, files: [] });
    else if (isHere(message)) giveBack(drop(message), phrases.attach_again);
  }
  show();
  sendAll();
}), { once: true });

document.addEventListener("updated", () => {
  for (const each of document.querySelectorAll("time[data-local]")) {
    const at = new Date(each.dateTime), isToday = at.toDateString() === new Date().toDateString();
    const { lang } = document.documentElement, locale = navigator.language.startsWith(lang) ? navigator.language : lang;
    const text = at.toLocaleString(locale, { timeStyle: "short", dateStyle: isToday && each.closest(".speaker, a") ? undefined : "medium" });
    if (each.textContent !== text) each.textContent = text;
  }
});
