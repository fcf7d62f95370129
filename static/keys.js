"use strict";
// Keyboard triage, and choosing rows. A key presses or focuses the element that has it as data-key.
(() => {
  const rows = () => [...document.querySelectorAll("[data-row]")];
  const aimed = () => document.querySelector("[data-aimed]");
  const current = () => document.activeElement.closest("[data-row]") ?? aimed();
  const focus = (row) => row?.querySelector("[data-open]").focus();
  const boxes = (extra = "") => [...document.querySelectorAll(`[data-row] [name=case]${extra}`)];
  const caseOf = (row) => row.querySelector(".number").textContent.trim();
  // The home page can show a case in two tables.
  const nameOf = (row) => `${row.closest("[role=group]")?.ariaLabel} ${caseOf(row)}`;
  const page = location.pathname + location.search;
  const help = document.getElementById("keys");

  function move(by) {
    const all = rows();
    focus(all[current() ? all.indexOf(current()) + by : 0]);
  }

  function use(element) {
    // In a list, a key acts on the chosen rows or, with none, on the one that has the focus. That
    // row is aimed at for as long as the focus is among the actions.
    if (element.closest("[data-bulk]")) current()?.setAttribute("data-aimed", "");
    if (element.matches("a, button")) return element.click();
    element.closest("details")?.setAttribute("open", "");
    element.focus();
  }

  // Notes where the focus goes when the page is back: to the same case or, if that has left the
  // list, to its nearest neighbour.
  function rememberFocus() {
    const all = rows();
    const at = all.indexOf(current());
    const wanted = at < 0 ? [] : [...all.slice(at), ...all.slice(0, at).reverse()];
    sessionStorage.focus = JSON.stringify({ page, names: wanted.map(nameOf) });
  }

  function restoreFocus() {
    const remembered = JSON.parse(sessionStorage.focus ?? "{}");
    if (remembered.page !== page) return;
    sessionStorage.removeItem("focus");
    const byName = new Map(rows().map((row) => [nameOf(row), row]));
    focus(byName.get(remembered.names.find((name) => byName.has(name))));
  }

  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
    if (event.key === "Escape" && !help?.open) {
      if (aimed()) focus(aimed());
      else if (isTyping) event.target.blur();
    }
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

  document.addEventListener("focusin", ({ target }) => {
    if (!target.closest("[data-bulk]")) aimed()?.removeAttribute("data-aimed");
  });

  document.addEventListener("click", ({ target }) => {
    if (target.matches("[data-keys]")) help.showModal();
    if (target.matches("[data-all]")) boxes().forEach((box) => (box.checked = target.checked));
  });

  document.addEventListener("formdata", ({ target, formData }) => {
    if (!target.matches("[data-bulk]")) return;
    const chosen = boxes(":checked").map((box) => box.value);
    if (!chosen.length && aimed()) chosen.push(caseOf(aimed()));
    for (const number of chosen) formData.append("case", number);
    rememberFocus();
  });

  restoreFocus();
})();
