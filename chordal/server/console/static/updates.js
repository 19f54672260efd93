// Keeps the page current: it is fetched again at intervals, and sooner after an event of its job.
const banner = document.getElementById("connection");
const texts = new Map();
let timer, source, newest = 0, due = Infinity, cost = 0, pointed = -Infinity;

// A page that is costly to draw is fetched less often.
function refreshIn(milliseconds) {
  const at = performance.now() + Math.max(milliseconds, 4 * cost);
  if (at >= due || document.hidden || !document.body.dataset.refresh) return;
  clearTimeout(timer);
  due = at;
  timer = setTimeout(refresh, at - performance.now());
}

export async function refresh() {
  clearTimeout(timer);
  const [mine, began] = [++newest, performance.now()];
  due = 0;
  let trouble = "";
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
    const text = await reply.text();
    if (mine !== newest) return;
    cost = Math.min(performance.now() - began, 5000);
    if (reply.ok) show(new DOMParser().parseFromString(text, "text/html"));
    else trouble = { 401: "You are signed out. Reload to sign in.", 404: "This no longer exists." }[reply.status]
      ?? "The server cannot answer just now. What you see may be out of date. Trying again…";
  } catch {
    if (mine !== newest) return;
    cost = 0;
    trouble = "Cut off from the server. What you see may be out of date. Trying again…";
  }
  banner.textContent = trouble;
  banner.hidden = !trouble;
  due = Infinity;
  refreshIn(1000 * document.body.dataset.refresh);
}

function show(fresh) {
  // A new row would move the one that is about to be clicked.
  if (performance.now() - pointed < 1500 && document.querySelector(".list:hover")) return;
  document.title = fresh.title;
  for (const each of document.querySelectorAll("[data-stays]:not([data-gone])")) {
    if (!fresh.getElementById(each.id)) markGone(each, each.dataset.stays);
  }
  following(() => Idiomorph.morph(document.body, fresh.body, { callbacks }));
  settle();
}

// What a person is using is left alone. data-own: a script fills this element. data-stays: once
// gone, it keeps its place, so that the next one does not slide under a finger.
const callbacks = {
  beforeNodeMorphed: (old, fresh) =>
    !old.matches?.("[data-own], [data-gone], [data-busy], dialog[open], textarea") && !old.isEqualNode(fresh),
  beforeAttributeUpdated(name, element, change) {
    if (name === "value") return element.value === (element.defaultValue ?? element.value) && !element.matches("input:focus");
    if (name === "checked" || name === "selected") return false;
    return change === "update" || !["open", "style", "data-changed"].includes(name);
  },
  beforeNodeRemoved: (old) => !old.dataset?.gone,
  afterNodeAdded(added) {
    while (added.dataset?.stays && added.nextElementSibling?.dataset.gone) added.nextElementSibling.after(added);
  },
};

export function markGone(element, label) {
  element.dataset.gone = label;
  for (const control of element.querySelectorAll("button, input, textarea")) control.disabled = true;
}

// A conversation stays scrolled to its end, unless the reader has gone back.
function following(change) {
  const list = document.querySelector("[data-follow]");
  const wasAtEnd = list && list.scrollHeight - list.scrollTop - list.clientHeight < 60;
  change();
  if (wasAtEnd) list.scrollTop = list.scrollHeight;
}

function settle() {
  for (const each of document.querySelectorAll("[data-style]")) each.style.cssText = each.dataset.style;
  listen();
  paint();
}

// A browser has only six connections to a host, so a hidden tab gives its own up.
function listen() {
  const address = document.hidden ? "" : document.body.dataset.stream;
  const job = address.split("?")[0];
  if (source?.job === job && source.readyState !== EventSource.CLOSED) return;
  if (source && source.job !== job) texts.clear();
  source?.close();
  source = address ? Object.assign(new EventSource(address), { job, onmessage: heard }) : undefined;
}

function heard(message) {
  const event = JSON.parse(message.data);
  const about = event.subtask ?? "";
  if (event.kind === "text") texts.set(about, (texts.get(about) ?? "") + event.text);
  else if (["text_reset", "tool_started"].includes(event.kind)) texts.delete(about);
  if (!event.kind.startsWith("text")) refreshIn(150);
  paint();
}

function paint() {
  for (const each of document.querySelectorAll("[data-live]")) {
    const [shown, text] = [each.textContent, texts.get(each.dataset.live) ?? ""];
    if (shown === text) continue;
    following(() => (text.startsWith(shown) ? each.append(text.slice(shown.length)) : (each.textContent = text)));
  }
}

export function start() {
  settle();
  document.querySelector("[data-follow]")?.scrollTo(0, 1e9);
  refreshIn(1000 * document.body.dataset.refresh);
  document.addEventListener("pointermove", () => (pointed = performance.now()));
  document.addEventListener("visibilitychange", () => {
    listen();
    refreshIn(0);
  });
}
