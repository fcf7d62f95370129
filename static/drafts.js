"use strict";
// Keeps what someone has entered until the server says that it is saved, and puts it back when its
// page loads again: after another button, a refusal, or signing in. It stays in this tab.
//
// A page's draft is { user, fields: { key: { value, was } }, sent: { once, keys }, isHeld }.
(() => {
  const SAVED = "wrongcode_saved";
  const user = document.body.dataset.user;
  const here = location.pathname;
  // A form that came back with errors shows what was entered as its defaults. These were its real ones.
  const originals = {};
  let sent;

  const read = () => JSON.parse(sessionStorage.drafts ?? "{}");
  const isTick = (field) => field.matches("[type=checkbox], [type=radio]");
  const valueOf = (field) => (isTick(field) ? field.checked : field.value);

  function write(drafts) {
    try {
      sessionStorage.drafts = JSON.stringify(drafts);
    } catch {
      sessionStorage.removeItem("drafts"); // too large to keep, and an older one would mislead
    }
  }

  function fields() {
    const all = document.querySelectorAll("form[method=post] :is(input, select, textarea), [data-row] [name=case]");
    return [...all].filter((field) => field.name && !field.matches("[type=hidden], [type=password], [type=file]"));
  }

  function keyOf(field) {
    return [field.form?.getAttribute("action") ?? location.search, field.name, isTick(field) && field.value].join(" ");
  }

  function defaultOf(field) {
    if (isTick(field)) return field.defaultChecked;
    if (!field.options) return field.defaultValue;
    return (field.querySelector("[selected]") ?? field.options[0])?.value ?? "";
  }

  function keep() {
    const entered = {};
    for (const field of fields()) {
      const was = originals[keyOf(field)] ?? defaultOf(field);
      if (valueOf(field) !== was) entered[keyOf(field)] = { value: valueOf(field), was };
    }
    write({ ...read(), [here]: { user, fields: entered, sent, isHeld: Boolean(sent) } });
  }

  function forgetSaved(drafts) {
    const once = document.cookie.match(`(?:^|; )${SAVED}=(\\w+)`)?.[1];
    for (const draft of Object.values(drafts)) {
      if (!once || draft.sent?.once !== once) continue;
      for (const key of draft.sent.keys) delete draft.fields[key];
      document.cookie = `${SAVED}=; path=/; max-age=0`;
    }
  }

  function restore(draft) {
    const cameBack = document.body.dataset.method === "POST" ? (draft.sent?.keys ?? []) : [];
    const byForm = new Map();
    for (const field of fields()) {
      const entry = draft.fields[keyOf(field)];
      if (entry && cameBack.includes(keyOf(field))) originals[keyOf(field)] = entry.was;
      if (!entry || keyOf(field) in originals || entry.value === defaultOf(field)) continue;
      if (field.options && ![...field.options].some((option) => option.value === entry.value)) continue;
      field[isTick(field) ? "checked" : "value"] = entry.value;
      field.closest("details")?.setAttribute("open", "");
      if (field.form) byForm.set(field.form, [...(byForm.get(field.form) ?? []), field]);
    }
    byForm.forEach((entered, form) => tell(form, entered, draft));
  }

  // Says that a form differs from what is stored, and what saving it would overwrite.
  function tell(form, entered, draft) {
    const note = Object.assign(document.createElement("p"), { className: "notice warning draft", role: "status" });
    note.append("Not saved yet. ");
    for (const field of entered.filter((each) => draft.fields[keyOf(each)].was !== defaultOf(each))) {
      const name = field.labels[0]?.textContent.trim() ?? field.ariaLabel;
      const now = String(defaultOf(field));
      note.append(`Meanwhile, “${name}” has changed${now.length > 80 ? "" : ` to “${now}”`}. `);
    }
    const discard = Object.assign(document.createElement("button"), { type: "reset", className: "link" });
    discard.append("Discard");
    note.append(discard);
    form.addEventListener("reset", () => note.remove());
    form.prepend(note);
  }

  const drafts = read();
  forgetSaved(drafts);
  const mine = drafts[here];
  for (const [page, draft] of Object.entries(drafts)) {
    // Walking away from a page gives its draft up. Being sent away, by a button or to sign in, does not.
    if (!user) draft.isHeld = true;
    else if (page === here || !draft.isHeld || draft.user !== user) delete drafts[page];
  }
  write(drafts);
  if (!user) return;
  if (mine?.user === user) restore(mine);

  document.addEventListener("submit", ({ target: form, defaultPrevented }) => {
    if (defaultPrevented || !form.matches("[method=post]")) return;
    const its = fields().filter((field) => (field.form ? field.form === form : form.matches("[data-bulk]")));
    sent = { once: form.elements.once?.value, keys: its.map(keyOf) };
    keep();
  });
  document.addEventListener("input", () => sent && keep()); // while the next page loads
  addEventListener("beforeunload", keep);
  addEventListener("pageshow", ({ persisted }) => persisted && (sent = undefined));
})();
