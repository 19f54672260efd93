// The review of several requests: adds up those that are ticked, decides them, and says how each ended.
import { call } from "./api.js";
import { forget, store, stored } from "./drafts.js";

const form = document.querySelector("[data-bulk]");
const PLACES = 9, UNTICKED = `unticked ${location.search}`;
const boxes = () => [...form.querySelectorAll("[data-amounts]:enabled")];
const ticked = () => boxes().filter((each) => each.checked);

// Money is added in whole billionths, which is exact.
function scaled(text) {
  const [whole, part = ""] = text.split(".");
  return BigInt(whole + part.padEnd(PLACES, "0"));
}

function unscaled(sum) {
  const [size, unit] = [sum < 0n ? -sum : sum, 10n ** BigInt(PLACES)];
  const part = String(size % unit).padStart(PLACES, "0").replace(/0+$/, "");
  return `${sum < 0n ? "-" : ""}${(size / unit).toLocaleString("en")}${part && `.${part.padEnd(2, "0")}`}`;
}

function addUp() {
  const [sums, count] = [new Map(), ticked().length];
  for (const [name, text] of ticked().flatMap((each) => Object.entries(JSON.parse(each.dataset.amounts)))) {
    sums.set(name, (sums.get(name) ?? 0n) + scaled(text));
  }
  form.querySelector("[data-all]").checked = count > 0 && boxes().every((each) => each.checked || "repeat" in each.dataset);
  form.querySelector("[data-count]").textContent = `${count} ticked.`;
  form.querySelector("[data-sums]").textContent = [...sums].map(([name, sum]) => `${name}: ${unscaled(sum)} in all.`).join(" ");
  for (const each of form.querySelectorAll("[data-verdict]")) {
    each.textContent = `${each.dataset.verdict === "approve" ? "Approve" : "Reject"} ${count}`;
    each.disabled = !count || "busy" in form.dataset;
  }
}

function show(results, done) {
  for (const { id, verdict, error } of results) {
    const line = document.getElementById(`line-${id}`);
    line.querySelector("input").disabled = true;
    line.dataset.decided = "";
    Object.assign(line.querySelector("[data-outcome]"), { className: `notice ${verdict ? "done" : "failed"}`, textContent: error ?? done });
    if (!verdict) line.parentElement.firstElementChild.after(line);
  }
  const missed = results.filter((each) => !each.verdict).length;
  if (missed) scrollTo(0, 0);
  const others = missed ? ` ${missed} did not go through, and each is at the top with its reason.` : "";
  return [`${done} ${results.length - missed}.${others}`, missed ? "failed" : "done"];
}

async function decide(verdict) {
  const [reason, summary] = [form.elements.reason.value.trim(), form.querySelector("[data-summary]")];
  const body = { requests: ticked().map((each) => each.value), ...(reason && { reason }) };
  let text, tone = "failed";
  form.dataset.busy = "";
  addUp();
  try {
    if (reason && verdict === "approve") throw new Error("You have typed a reason for rejecting. Clear it to approve.");
    const results = await call("POST", `/v1/requests/${verdict}`, JSON.stringify(body));
    [text, tone] = show(results, verdict === "approve" ? "Approved" : "Rejected");
    form.elements.reason.value = "";
    forget(form.elements.reason);
  } catch (error) {
    text = error.status >= 500 ? `${error.message} Some may have been decided.` : error.message;
  }
  delete form.dataset.busy;
  Object.assign(summary, { textContent: text, className: `notice ${tone}`, hidden: false }).focus({ preventScroll: true });
  addUp();
}

// What was typed on a card would not be sent from here.
function leaveOutDrafts() {
  for (const box of form.querySelectorAll("li:not([data-decided]) [data-amounts]")) {
    box.disabled = Boolean(stored(`correction ${box.value}`) || stored(`reason ${box.value}`));
    box.checked &&= !box.disabled;
    const textContent = box.disabled ? "You typed a correction or a reason on its card, so decide it there." : "";
    Object.assign(box.closest("li").querySelector("[data-outcome]"), { className: textContent && "notice waiting", textContent });
  }
}

if (form) {
  const unticked = new Set(stored(UNTICKED));
  for (const box of boxes()) box.checked &&= !unticked.has(box.value);
  form.elements.reason.dataset.draft = `review ${location.search}`;
  leaveOutDrafts();
  addEventListener("storage", () => {
    leaveOutDrafts();
    addUp();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("click", ({ target }) => target.dataset.verdict && decide(target.dataset.verdict));
  form.addEventListener("input", ({ target }) => {
    for (const each of target.matches("[data-all]") ? boxes() : []) each.checked = target.checked && !("repeat" in each.dataset);
    for (const each of boxes()) unticked[each.checked ? "delete" : "add"](each.value);
    store(UNTICKED, [...unticked]);
    addUp();
  });
  addUp();
}
