// The cards of requests. One that has closed keeps its place and says how it ended, so that the
// next does not slide under a finger. New ones join at the end. Keys move between them.
import { dropCorrections, showCorrection } from "./corrections.js";
import { forget } from "./drafts.js";
import { morph, special } from "./merging.js";

const openCards = () => [...document.querySelectorAll("[data-request]:not([data-gone])")];

const isField = (element) => element.matches("textarea, select, input:not([type=checkbox])");

// A field that is being typed in keeps the focus, or the rest of the words would be taken for keys.
function markClosed(card, outcome, remark = "", isOwn = false) {
  const focused = card.contains(document.activeElement) && document.activeElement;
  const kept = !isOwn && focused && isField(focused) && focused;
  card.dataset.gone = card.querySelector(".outcome").textContent = card.querySelector(".deciding").dataset.outcome = outcome;
  card.querySelector("[data-remark]").textContent = remark;
  for (const each of card.querySelectorAll("[data-draft]")) forget(each, isOwn);
  dropCorrections(card, isOwn);
  for (const each of card.querySelectorAll("button, input, textarea, select")) each[each === kept ? "readOnly" : "disabled"] = true;
  if (focused && !kept) card.focus({ preventScroll: true });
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
  const wasTyped = card.querySelector("[data-changed]") || [...card.querySelectorAll("[data-draft]")].some((each) => each.value);
  const unsent = wasRefused || wasTyped ? "What you entered here did not count." : "";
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

// After a key that does nothing, the person is probably typing words, and an "a" in them must not approve.
const keysOff = document.getElementById("keys-off");
let wasByKeyboard = false;
document.addEventListener("pointerdown", () => ([wasByKeyboard, keysOff.hidden] = [false, true]));

// For a card that this page has just decided.
export function decided(card, { verdict, reason }) {
  const outcome = verdict === "not_run" ? "Not run" : verdict[0].toUpperCase() + verdict.slice(1);
  for (const each of card.querySelectorAll(".problem")) each.hidden = true;
  markClosed(card, outcome, verdict === "not_run" ? reason : "", true);
  if (wasByKeyboard && verdict !== "not_run" && document.activeElement === card) move(card, 1);
}

function isInView(card) {
  const { top, bottom } = card.querySelector("h2").getBoundingClientRect();
  return bottom > 52 && top < innerHeight;
}

// Each gives the control that it uses, if the card has one.
const KEYS = {
  a: (card) => card.querySelector("[data-approval] button, [data-api-if-blank] button"),
  r: (card) => card.querySelector("[name=reason]"),
  x: (card) => card.querySelector("[form=choose]"),
  e: (card) => card.querySelector("[name=text], [data-argument]"),
};

// An approval waits a moment, to see whether its "a" starts a word. One that needs a closer look
// takes a second key.
const approving = [];
function use(control, key, card) {
  control.closest("details")?.setAttribute("open", "");
  if (key === "x") control.click();
  else if (key === "a" && control.form.matches("[data-plain]") && isInView(card)) approving.push(setTimeout(() => control.click(), 500));
  else control.focus();
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const card = target.closest("[data-request]");
  wasByKeyboard = true;
  if (!["a", "j", "k"].includes(key)) approving.splice(0).forEach(clearTimeout);
  if (key === "Escape") {
    keysOff.hidden = true;
    card?.focus();
  }
  const isTyping = isField(target) || target.closest("dialog") || !keysOff.hidden;
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !/^\S$/u.test(key) || !openCards().length) return;
  const isKnown = Object.hasOwn(KEYS, key), control = isKnown && card && KEYS[key](card);
  if (key === "j" || key === "k") move(card, key === "j" ? 1 : -1);
  else if (isKnown && (event.repeat || card?.dataset.gone)) return;
  else if (control) use(control, key, card);
  else {
    keysOff.textContent = `"${key}" does nothing here, so the keys are off until you press Esc.`;
    keysOff.hidden = false;
    return;
  }
  event.preventDefault();
});

// A browser that restores a field may announce that as input too.
document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-argument]") && (target === document.activeElement || target.matches("select"))) showCorrection(target);
});
