// Sends a form when a choice in it changes, and fills in the parts of a page that take longer.

/** Puts the <main> of another address, which the server has escaped, into `target`. */
export async function fill(target, address) {
  target.setAttribute("aria-busy", "true");
  try {
    const answer = await fetch(address);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    target.replaceChildren(...page.querySelector("main").childNodes);
  } catch {
    target.textContent = "The explorer does not answer. Is it still running?";
  }
  target.setAttribute("aria-busy", "false");
}

for (const select of document.querySelectorAll("form.choices select")) {
  select.addEventListener("change", () => select.form.submit());
}
// Back restores a page with the choice that led away from it, which is not what the page shows.
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[action]")) form.reset();
});
for (const part of document.querySelectorAll("[data-part]")) fill(part, part.dataset.part);
