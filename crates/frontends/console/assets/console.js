// Every page works without this. It adds shortcuts, live progress and a choice of theme.
"use strict";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

// The part `#live` is fetched again for as long as it says that something is running.
async function follow(pause) {
  const live = document.getElementById("live");
  if (!live?.querySelector("[data-running]")) return;
  await new Promise((wake) => setTimeout(wake, pause));
  try {
    const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
    const [fresh, focused] = [page.getElementById("live"), document.activeElement.id];
    if (!fresh) return location.assign(location.href);
    fresh.querySelector("noscript")?.remove();
    if (!live.querySelector(":active")) live.replaceWith(fresh);
    if (focused) document.getElementById(focused)?.focus();
  } catch {
    // The server may be restarting.
  }
  follow(Math.min(pause * 1.5, 2000));
}

// A grant shows only the fields and permissions that its kind of resource has.
const OF_TABLES = "SELECT DESCRIBE INSERT DELETE ALTER DROP ALL";
const OF_DATABASES = "DESCRIBE CREATE_TABLE ALTER DROP ALL";
const GRANTS = {
  "A table": ["db table", OF_TABLES],
  "Only some columns": ["db table columns", "SELECT"],
  "All but some columns": ["db table columns", "SELECT"],
  "A data filter": ["db table filter", "SELECT"],
  "All tables of a database": ["db", OF_TABLES],
  "A database": ["db", OF_DATABASES],
  "Tagged tables": ["tags", OF_TABLES],
  "Tagged databases": ["tags", OF_DATABASES],
  "A location": ["location", "DATA_LOCATION_ACCESS"],
  "The catalog": ["", "CREATE_DATABASE"],
};

function narrowGrant() {
  const form = document.getElementById("grant");
  if (!form) return;
  const [fields, permissions] = GRANTS[form.elements.on.value].map((list) => list.split(" "));
  for (const name of ["db", "table", "columns", "filter", "tags", "location"]) {
    form.elements[name].parentElement.hidden = form.elements[name].disabled = !fields.includes(name);
  }
  for (const box of form.elements.permissions) box.parentElement.hidden = box.disabled = !permissions.includes(box.value);
}

// A statement that has not run outlives a reload, and the end of a session.
function keepDraft() {
  const editor = document.getElementById("run-text");
  if (!editor) return;
  const hasRun = location.search.includes("id=") && editor.value.trim() === sessionStorage.getItem("draft")?.trim();
  if (hasRun) sessionStorage.removeItem("draft");
  editor.value ||= sessionStorage.getItem("draft") ?? "";
  editor.addEventListener("input", () => sessionStorage.setItem("draft", editor.value));
}

addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme")?.addEventListener("click", switchTheme);
  document.getElementById("grant-on")?.addEventListener("change", narrowGrant);
  narrowGrant();
  keepDraft();
  follow(200);
});

addEventListener("submit", (event) => {
  if (event.target.elements.form?.value === "sign-out") sessionStorage.clear();
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.target.form?.requestSubmit();
  } else if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    document.getElementById("search")?.select();
  }
});
