// Sends a chat's messages in order. Each waits in the tab's storage, under its id, until the server
// has it. So neither a reload nor a lost connection loses one, or sends it twice.
import { call, newId, withFiles } from "./api.js";
import { keep, store, stored } from "./drafts.js";
import { filesOf, setFiles } from "./files.js";
import { keepingPlace, showLatest } from "./merging.js";
import { refresh } from "./updates.js";

const form = document.querySelector("[data-composer]");
const { phrases, refusals, fields } = JSON.parse(form?.dataset.composer ?? "{}");
const box = form?.elements.goal, name = `outbox ${box?.dataset.draft}`;
const outbox = [];
let isSending = false, isCutOff = false;

function element(tag, className, textContent) {
  return Object.assign(document.createElement(tag), { className, textContent, dir: "auto" });
}

function show() {
  store(name, outbox.map(({ id, text, files }) => ({ id, text, hadFiles: files.length > 0 })));
  const shown = outbox.map(({ text }) => {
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
      await call("POST", "/v1/jobs", withFiles({ ...fields, goal: message.text }, message.files), message.id);
      isCutOff = false;
      await refresh();
      outbox.shift();
    } catch (error) {
      if (error.status === 401) return;
      isCutOff = !error.status || error.status >= 502;
      if (isCutOff) {
        show();
        await new Promise((later) => setTimeout(later, 2000));
      } else giveBack(outbox.shift(), refusals[error.status] ?? refusals.other ?? error.message);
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
  outbox.push({ id: newId(), text, files });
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
  for (const { hadFiles, ...message } of stored(name) ?? []) {
    if (hadFiles) giveBack(message, phrases.attach_again);
    else outbox.push({ ...message, files: [] });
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
