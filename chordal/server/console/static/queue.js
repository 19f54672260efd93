// The cards of requests. One that has closed keeps its place and says how it ended, so that the
// next does not slide under a finger. New ones join at the end. Keys move between them.
import { showCorrection } from "./corrections.js";
import { forget } from "./drafts.js";
import { morph, special } from "./merging.js";

const openCards = () => [...document.querySelectorAll("[data-request]:not([data-gone])")];

export function markClosed(card, outcome, remark = "") {
  const hadFocus = card.contains(document.activeElement);
  card.dataset.gone = card.querySelector(".outcome").textContent = outcome;
  card.querySelector("[data-remark]").textContent = remark;
  for (const each of card.querySelectorAll("[data-draft]")) forget(each);
  for (const each of card.querySelectorAll("button, input, textarea, select")) each.disabled = true;
  if (hadFocus) card.focus({ preventScroll: true });
  document.dispatchEvent(new Event("updated"));
}

special.set("[data-queue]", (old, fresh, isNewView) => {
  const twins = new Map([...fresh.children].map((each) => [each.id, each]));
  for (const card of [...old.children]) {
    const twin = twins.get(card.id);
    twins.delete(card.id);
    if (isNewView && !twin?.dataset.request) card.remove();
    else if (!card.dataset.request || card.dataset.gone || card.querySelector("[data-busy]")) continue;
    else if (twin?.dataset.request) morph(card, twin.cloneNode(true));
    else if (twin) closeElsewhere(card, twin.dataset);
    else markClosed(card, "No longer in this list");
  }
  const order = [...fresh.children].map((each) => each.id);
  for (const added of [...twins.values()].filter((each) => each.dataset.request)) {
    const next = isNewView && [...old.children].find((each) => order.indexOf(each.id) > order.indexOf(added.id));
    old.insertBefore(added.cloneNode(true), next || null);
  }
});

function closeElsewhere(card, { outcome, remark }) {
  const wasRefused = card.querySelector(".problem[data-status='409']:not([hidden])");
  const unsent = wasRefused || card.querySelector("[data-changed]") ? "What you entered here did not count." : "";
  for (const each of card.querySelectorAll(".problem")) each.hidden = true;
  markClosed(card, outcome, `${remark} ${unsent}`.trim());
}

function move(from, step) {
  const all = [...document.querySelectorAll("[data-request]")];
  const rest = from ? (step > 0 ? all.slice(all.indexOf(from) + 1) : all.slice(0, all.indexOf(from)).reverse()) : all;
  const next = rest.find((each) => !each.dataset.gone && (from || each.getBoundingClientRect().bottom > 100));
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "start" });
}

let wasByKeyboard = false;
document.addEventListener("pointerdown", () => (wasByKeyboard = false));

// For a card that this page has just decided.
export function decided(card, { verdict, reason }) {
  const outcome = verdict === "not_run" ? "Not run" : verdict[0].toUpperCase() + verdict.slice(1);
  for (const each of card.querySelectorAll(".problem")) each.hidden = true;
  markClosed(card, outcome, verdict === "not_run" ? reason : "");
  if (wasByKeyboard && verdict !== "not_run" && document.activeElement === card) move(card, 1);
}

function isInView(card) {
  const { top, bottom } = card.querySelector("h2").getBoundingClientRect();
  return bottom > 52 && top < innerHeight;
}

const KEYS = {
  // One that needs a closer look takes a second key.
  a(card) {
    const form = card.querySelector("[data-approval]");
    if (form?.matches("[data-plain]") && isInView(card)) form.requestSubmit();
    else form?.querySelector("button").focus();
  },
  r: (card) => card.querySelector("[name=reason]")?.focus(),
  x: (card) => card.querySelector("[form=choose]")?.click(),
  e(card) {
    card.querySelector(".verdicts details")?.setAttribute("open", "");
    card.querySelector("[name=text], [data-argument]")?.focus();
  },
};

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const card = target.closest("[data-request]");
  wasByKeyboard = true;
  if (key === "Escape") card?.focus();
  const isTyping = target.closest("textarea, select, input:not([type=checkbox]), dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !openCards().length) return;
  if (key === "j" || key === "k") move(card, key === "j" ? 1 : -1);
  else if (card && !card.dataset.gone && Object.hasOwn(KEYS, key) && !event.repeat) KEYS[key](card);
  else return;
  event.preventDefault();
});

// A browser that restores a field may announce that as input too.
document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-argument]") && (target === document.activeElement || target.matches("select"))) showCorrection(target);
});
