// An approval or an answer names the customer's messages as its card first had them. So a press after
// a new one is refused, even if the card has come to show it, and so is any other until there was time to read.
const seen = new WeakMap();
const look = (card) => seen.set(card, JSON.parse(card.dataset.messages));

export const seenMessages = (form) => seen.get(form.closest("[data-messages]"));
export const lookAgain = (form) => setTimeout(look, 1500, form.closest("[data-messages]"));

document.addEventListener("updated", () => {
  for (const card of document.querySelectorAll("[data-messages]")) if (!seen.has(card)) look(card);
});
