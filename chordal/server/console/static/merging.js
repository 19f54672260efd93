// Brings a fresh copy of the page into the one that is shown, and leaves alone what a person uses.
//   data-own      a script fills this element
//   data-steady   a list whose rows keep their order while it is in use, and while this value lasts
//   data-shape    the columns of such a list, once it has values. They are never kept under other headings
//   data-queue    see queue.js
//   data-follow   it stays scrolled to its end, unless the reader has gone back
const latest = document.getElementById("latest");
let isAskedFor, isNewView, isHeld, hasUnseen;
export const special = new Map();

export function merge(fresh, askedFor, newView) {
  [isAskedFor, isNewView, isHeld] = [askedFor, newView, false];
  document.title = fresh.title;
  const news = () => String([...document.querySelectorAll("[data-news]")].map((each) => each.id + each.dataset.news));
  const before = news();
  const isAtEnd = keepingPlace(() => Idiomorph.morph(document.body, fresh.body, { callbacks, restoreFocus: false }));
  hasUnseen = !isAtEnd && (hasUnseen || news() !== before);
  latest.hidden = !(isHeld || hasUnseen);
}

export const morph = (old, fresh) => Idiomorph.morph(old, fresh, { callbacks, restoreFocus: false });

const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

const callbacks = {
  beforeNodeMorphed(old, fresh) {
    if (!old.matches) return isAskedFor || !isSelected(old);
    if (old.matches("[data-own], [data-busy], dialog[open], textarea")) return false;
    if (old.matches("time[data-local]") && old.dateTime === fresh.dateTime) return false;
    for (const [selector, update] of special) {
      if (!old.matches(selector)) continue;
      update(old, fresh, isNewView);
      return false;
    }
    if (old.matches("[data-steady]") && !isAskedFor && mustHold(old, fresh)) return hold(old, fresh);
    return !old.isEqualNode(fresh);
  },
  beforeAttributeUpdated(name, element, change) {
    if (name === "value" && element.type === "hidden") return true;
    if (name === "value") return element.value === (element.defaultValue ?? element.value) && !element.matches("input:focus");
    if (name === "checked" || name === "selected") return false;
    if (name === "disabled" && element.closest("[data-choose]")) return false;
    return change === "update" || !["open", "style", "data-changed", "data-dragged"].includes(name);
  },
};

function isInUse(list) {
  const isScrolled = scrollY > 0 || list.scrollTop > 0 || matchMedia("(hover: none)").matches;
  return isScrolled || list.matches(":hover, :focus-within, :has(:checked)") || isSelected(list);
}

function mustHold(old, fresh) {
  const rows = [...old.children].filter((each) => each.id && !each.matches(".empty"));
  const movesRows = rows.some((each, place) => each.id !== fresh.children[place]?.id);
  const { steady, shape } = old.dataset;
  if (shape && fresh.dataset.shape && shape !== fresh.dataset.shape) return false;
  return movesRows && old.clientHeight > 0 && (isInUse(old) || (steady && steady === fresh.dataset.steady));
}

function hold(old, fresh) {
  const twins = new Map([...fresh.children].map((each) => [each.id, each]));
  for (const row of [...old.children]) {
    if (twins.has(row.id)) morph(row, twins.get(row.id).cloneNode(true));
  }
  if (fresh.dataset.shape) old.dataset.shape = fresh.dataset.shape;
  isHeld = true;
  return false;
}

const isAtEnd = (list) => list.scrollHeight - list.scrollTop - list.clientHeight < 60;

// Scrolls by as much as a change has moved what is being read. Returns whether it follows the end.
export function keepingPlace(change) {
  const list = document.querySelector("[data-follow]");
  const follows = !list || (isAtEnd(list) && !isSelected(list));
  const anchor = anchorIn(list);
  const top = anchor?.getBoundingClientRect().top;
  change();
  if (list && follows) list.scrollTop = list.scrollHeight;
  else if (anchor?.isConnected) (list ?? window).scrollBy(0, anchor.getBoundingClientRect().top - top);
  return follows;
}

function anchorIn(list) {
  const { top, bottom } = list?.getBoundingClientRect() ?? { top: 52, bottom: innerHeight };
  const isInView = (each) => {
    const box = each.getBoundingClientRect();
    return box.height > 0 && box.bottom > top && box.top < bottom && !each.closest("dialog, .toasts, .top");
  };
  const within = list ?? document.querySelector("main");
  // On a phone, a card's buttons are below what changes in it, and must not move under a finger.
  const buttons = matchMedia("(hover: none)").matches ? within.querySelectorAll(".request:not([data-gone]) .verdicts") : [];
  const used = [...[...buttons].reverse(), document.activeElement, ...[...within.querySelectorAll("[id]:hover")].reverse()];
  const inUse = used.find((each) => within.contains(each) && each !== within && isInView(each));
  if (inUse || !(list || scrollY)) return inUse;
  const visible = [...within.querySelectorAll("[id]")].filter(isInView);
  return visible.find((each) => each.getBoundingClientRect().top >= top) ?? visible.at(-1);
}

export function showLatest() {
  const list = document.querySelector("[data-follow]");
  if (list) list.scrollTop = list.scrollHeight;
  else document.querySelector("[data-steady]")?.firstElementChild?.scrollIntoView({ block: "center" });
  hasUnseen = false;
  latest.hidden = !isHeld;
}

document.querySelector("[data-follow]")?.addEventListener("scroll", ({ target }) => {
  if (hasUnseen && isAtEnd(target)) [hasUnseen, latest.hidden] = [false, !isHeld];
});
