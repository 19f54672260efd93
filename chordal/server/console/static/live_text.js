// Follows the events of the page's job, and writes a model's reply into data-live as it comes.
import { keepingPlace } from "./merging.js";

const texts = new Map();
let source;

// A browser has only six connections to a host, so a hidden tab gives its own up.
export function listen(onChange) {
  const address = document.hidden ? "" : document.body.dataset.stream;
  const job = address.split("?")[0];
  if (source?.job !== job || source.readyState === EventSource.CLOSED) {
    if (source && source.job !== job) texts.clear();
    source?.close();
    source = address ? Object.assign(new EventSource(address), { job }) : undefined;
    source?.addEventListener("message", ({ data }) => heard(JSON.parse(data), onChange));
  }
  paint();
}

function heard(event, onChange) {
  const about = event.subtask ?? "";
  if (event.kind === "text") texts.set(about, (texts.get(about) ?? "") + event.text);
  else if (["text_reset", "tool_started"].includes(event.kind)) texts.delete(about);
  if (!event.kind.startsWith("text")) onChange();
  paint();
}

function paint() {
  for (const each of document.querySelectorAll("[data-live]")) {
    const [shown, text] = [each.textContent, texts.get(each.dataset.live) ?? ""];
    if (shown === text) continue;
    keepingPlace(() => (text.startsWith(shown) ? each.append(text.slice(shown.length)) : (each.textContent = text)));
  }
}
