// Keeps the page current: it is fetched again at intervals, and sooner after an event of its job.
// After each change the document gets the event "updated".
import { merge, showLatest } from "./merging.js";
import { listen } from "./live_text.js";

const banner = document.getElementById("connection");
let timer, newest = 0, due = Infinity, cost = 0, shownAddress = address();

function address() {
  return location.pathname + location.search;
}

// Whether the page shows what its address asks for.
export const isCurrent = () => shownAddress === address();

// A page that is costly to draw is fetched less often.
function refreshIn(milliseconds) {
  const at = performance.now() + Math.max(milliseconds, 4 * cost);
  if (at >= due || document.hidden || !document.body.dataset.refresh) return;
  clearTimeout(timer);
  due = at;
  timer = setTimeout(refresh, at - performance.now());
}

export function go(to) {
  history.replaceState(null, "", to);
  return refresh();
}

export async function refresh(isAskedFor = false) {
  clearTimeout(timer);
  const [mine, began, asked] = [++newest, performance.now(), address()];
  const shown = [...document.querySelectorAll("[data-request]:not([data-gone])")].map((each) => each.dataset.request);
  due = 0;
  let trouble = "";
  try {
    const how = { headers: { "chordal-shown": shown.join(" ") }, signal: AbortSignal.timeout(20000) };
    const reply = await fetch(asked, how);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (mine !== newest) return;
    cost = Math.min(performance.now() - began, 5000);
    // What this person may no longer see, or what is gone, does not stay on the screen.
    if ([401, 403, 404].includes(reply.status)) return leave();
    if (reply.ok) {
      merge(fresh, isAskedFor || asked !== shownAddress, asked !== shownAddress);
      shownAddress = asked;
      settle();
    } else trouble = (reply.status === 422 && fresh.querySelector(".empty p")?.textContent) || banner.dataset.cutOff;
  } catch (error) {
    if (!["TypeError", "TimeoutError", "AbortError"].includes(error.name)) throw error;
    if (mine !== newest) return;
    cost = 0;
    trouble = banner.dataset.cutOff;
  }
  if (banner.textContent !== trouble) banner.textContent = trouble;
  banner.hidden = !trouble;
  due = Infinity;
  refreshIn(1000 * document.body.dataset.refresh);
}

export function leave() {
  document.body.hidden = true;
  location.reload();
}

function settle() {
  for (const each of document.querySelectorAll("[data-style]")) each.style.cssText = each.dataset.style;
  listen(() => refreshIn(150));
  document.dispatchEvent(new Event("updated"));
}

// A page that is seldom fetched must still close when its token is revoked.
async function checkToken() {
  if (document.hidden || due - performance.now() < 3000) return;
  const reply = await fetch("/", { redirect: "manual" }).catch(() => undefined);
  if (reply?.status === 401) leave();
}

export function start() {
  settle();
  document.querySelector("[data-follow]")?.scrollTo(0, 1e9);
  refreshIn(1000 * document.body.dataset.refresh);
  if (document.body.dataset.who) setInterval(checkToken, 3000);
  document.getElementById("latest").addEventListener("click", async () => {
    await refresh(true);
    showLatest();
  });
  addEventListener("online", () => refreshIn(0));
  addEventListener("pageshow", ({ persisted }) => persisted && leave());
  document.addEventListener("visibilitychange", () => {
    listen(() => refreshIn(150));
    refreshIn(0);
    if (document.body.dataset.who) checkToken();
  });
}
