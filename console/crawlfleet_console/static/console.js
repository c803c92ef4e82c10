// The server renders every page. This script fetches the page again to keep it fresh, and sends its forms.

import { drawCharts } from "./charts.js";

const SLOW_MILLISECONDS = 5000;
const RETRY_SECONDS = 2;
const FRAME_SECONDS = 3;
const TYPING_MILLISECONDS = 200;
const TOAST_MILLISECONDS = 8000;
const STOPPED = "The console does not answer. If crawlfleet ui has stopped, start it again and open its new address.";

const main = document.querySelector("main");
const byId = (id) => document.getElementById(id);
let timer, pending;

// Gives {page}, or the server's JSON, which has `fault` if something is wrong.
async function ask(url, options) {
  try {
    const response = await fetch(url, { headers: { "Console-Script": "1" }, ...options });
    const type = response.headers.get("Content-Type") ?? "";
    if (type.includes("json")) return await response.json();
    const text = await response.text();
    return type.includes("html") ? { page: new DOMParser().parseFromString(text, "text/html") } : { fault: text };
  } catch {
    return { fault: STOPPED };
  }
}

// Refreshing

function showOutage(text) {
  const shown = main.querySelector(".state[role=alert]");
  if (text && text !== STOPPED && shown) {
    shown.querySelector("p").textContent = text;
    text = "";
  }
  if (text && text !== STOPPED) text += " This page shows what it last read, and tries again by itself.";
  if (byId("outage").textContent !== text) byId("outage").textContent = text;
}

// What the user has typed or opened stays as it is, as does what a chart has drawn.
const callbacks = {
  beforeNodeMorphed(old, fresh) {
    if (old.dataset?.chart && fresh.dataset?.chart) {
      old.dataset.chart = fresh.dataset.chart;
      old.ariaLabel = fresh.ariaLabel;
      return false;
    }
    const isField = old.matches?.("input:not([type=hidden]), textarea, select:focus");
    return !(old.matches?.("dialog[open]") || (isField && old.name === fresh.name));
  },
  beforeAttributeUpdated: (name) => name !== "open" && name !== "aria-busy",
};

function schedule(seconds = Number(main.dataset.refresh)) {
  clearTimeout(timer);
  if (seconds) timer = setTimeout(() => document.hidden || refresh(), seconds * 1000);
  else if (main.dataset.frame) timer = setTimeout(() => document.hidden || refresh(main.dataset.frame), FRAME_SECONDS * 1000);
}

// With `frame`, only the heading is read again, until the run ends.
async function refresh(frame) {
  clearTimeout(timer);
  pending?.abort();
  const { signal } = (pending = new AbortController());
  const slow = setTimeout(() => {
    if (!main.ariaBusy && !byId("outage").textContent) showOutage("The cluster, Redis or the store is slow to answer.");
  }, SLOW_MILLISECONDS);
  const { page, fault } = await ask(frame ?? location.href, { signal });
  clearTimeout(slow);
  if (signal.aborted) return;
  main.ariaBusy = null;
  showOutage(fault ?? "");
  if (!page) return schedule(RETRY_SECONDS);
  if (frame) {
    if (!page.querySelector("main").dataset.frame) return refresh();
    Idiomorph.morph(main.querySelector(".heading"), page.querySelector(".heading"), { callbacks });
    return schedule();
  }
  document.title = page.title;
  Idiomorph.morph(main, page.querySelector("main"), { callbacks });
  drawCharts();
  schedule();
}

function follow(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value)).toString();
  history.replaceState(null, "", location.pathname + (query && `?${query}`));
  main.ariaBusy = "true";
  refresh();
}

// Actions

function toast(text, tone) {
  const element = Object.assign(document.createElement("p"), { className: `note ${tone}`, textContent: text });
  byId("toasts").append(element);
  element.onclick = () => element.remove();
  if (tone !== "bad") setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}

function confirmed({ question, consequence }, label) {
  const dialog = byId("confirm");
  byId("confirm-title").textContent = question;
  byId("confirm-text").textContent = consequence;
  byId("confirm-yes").textContent = label;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

async function post(form, button) {
  if (button.ariaBusy) return;
  // A refresh may give the form another job while the question is open.
  const [url, body] = [form.getAttribute("action"), new URLSearchParams(new FormData(form, button))];
  if (form.dataset.question && !(await confirmed(form.dataset, button.textContent))) return;
  button.ariaBusy = "true";
  const { fault, messages, go } = await ask(url, { method: "POST", body });
  button.ariaBusy = null;
  byId("toasts").replaceChildren();
  const ownPlace = form.querySelector("[role=alert]");
  if (ownPlace) ownPlace.textContent = fault ?? "";
  if (fault) return ownPlace || toast(fault, "bad");
  if (go) return location.assign(go);
  if (form.closest("dialog")) {
    form.closest("dialog").close();
    form.reset();
  }
  for (const message of messages) toast(message, "good");
  refresh();
}

// Events

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.matches("[data-filter]")) follow(form);
  else if (form.matches("[method=post]")) post(form, event.submitter);
  else return;
  event.preventDefault();
});

document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches("[data-filter]")) return;
  pending?.abort();
  clearTimeout(timer);
  main.ariaBusy = "true";
  timer = setTimeout(() => follow(target.form), TYPING_MILLISECONDS);
});

document.addEventListener("click", async ({ target }) => {
  const { opens, closes, copies } = target.dataset;
  if (opens) byId(opens).showModal();
  if (closes) byId(closes).close();
  if (copies) {
    await navigator.clipboard.writeText(byId(copies).textContent);
    toast("Copied", "good");
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.select();
  search.focus();
});

document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  if (Number(main.dataset.refresh) || byId("outage").textContent) refresh();
  else if (main.dataset.frame && !main.ariaBusy) refresh(main.dataset.frame);
});

document.querySelector(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
drawCharts();
schedule();
