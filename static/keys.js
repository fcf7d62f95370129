"use strict";
// Keyboard triage, and choosing rows. A key presses or focuses the element that has it as data-key.
(() => {
  const rows = () => [...document.querySelectorAll("[data-row]")];
  const current = () => document.activeElement.closest("[data-row]");
  const focus = (row) => row?.querySelector("[data-open]").focus();
  const boxes = (extra = "") => [...document.querySelectorAll(`[data-row] [name=case]${extra}`)];
  const help = document.getElementById("keys");

  function move(by) {
    const all = rows();
    focus(all[current() ? all.indexOf(current()) + by : 0]);
  }

  function use(element) {
    // In a list, a key acts on the chosen rows or, with none, on the one that has the focus.
    const box = element.closest("[data-bulk]") && !boxes(":checked").length && current()?.querySelector("[name=case]");
    if (box) box.checked = true;
    if (current()) sessionStorage.row = rows().indexOf(current());
    if (element.matches("a, button")) return element.click();
    element.closest("details")?.setAttribute("open", "");
    element.focus();
  }

  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
    if (isTyping && event.key === "Escape") event.target.blur();
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || help?.open) return;
    const keyed = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
    if (event.key === "?") help?.showModal();
    else if (event.key === "j") move(1);
    else if (event.key === "k") move(-1);
    else if (event.key === "x") current()?.querySelector("[name=case]")?.click();
    else if (keyed && !event.repeat) use(keyed);
    else return;
    event.preventDefault();
  });

  document.addEventListener("click", ({ target }) => {
    if (target.matches("[data-keys]")) help.showModal();
    if (target.matches("[data-all]")) boxes().forEach((box) => (box.checked = target.checked));
  });

  document.addEventListener("formdata", ({ target, formData }) => {
    if (target.matches("[data-bulk]")) boxes(":checked").forEach((box) => formData.append("case", box.value));
  });

  // A live list waits while someone is working in it.
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    const isBusy = boxes(":checked").length || current() || document.activeElement.closest("[data-bulk]");
    if (detail.target.id === "live" && isBusy) detail.shouldSwap = false;
  });

  if (sessionStorage.row) focus(rows()[sessionStorage.row] ?? rows().at(-1));
  sessionStorage.removeItem("row");
})();
