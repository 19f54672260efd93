// Fills an element with the part of a page at its data-fragment, once it comes near the screen.
const watched = new WeakSet();

const watcher = new IntersectionObserver(async (entries) => {
  for (const { target } of entries.filter((each) => each.isIntersecting)) {
    watcher.unobserve(target);
    const reply = await fetch(target.dataset.fragment).catch(() => undefined);
    if (reply?.ok) target.innerHTML = await reply.text();
    else {
      target.textContent = "The document could not be loaded.";
      if (reply?.status !== 404) watched.delete(target);
    }
  }
}, { rootMargin: "600px" });

document.addEventListener("updated", () => {
  for (const each of document.querySelectorAll("[data-fragment]")) {
    if (!watched.has(each)) watcher.observe(each);
    watched.add(each);
  }
});
