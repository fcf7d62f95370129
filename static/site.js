"use strict";

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const text = button.parentElement.querySelector("pre");
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  } else {
    getSelection().selectAllChildren(text); // there is no clipboard over plain HTTP
  }
});

// A form that is on its way is not sent again: the browser would drop the first answer, and a new
// token is shown only there. The wait has an end, because nothing tells a page of the Stop button.
(() => {
  const WAIT_MS = 10_000;
  const sentAt = new Map();
  addEventListener("pageshow", ({ persisted }) => persisted && sentAt.clear());

  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!form.matches("[method=post]")) return;
    const isOnItsWay = Date.now() - sentAt.get(form) < WAIT_MS;
    if (isOnItsWay || (form.dataset.confirm && !confirm(form.dataset.confirm))) event.preventDefault();
    else sentAt.set(form, Date.now());
  });
})();
