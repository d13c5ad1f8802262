// Keeps the page current by fetching it again, and says loudly when that stops working.
"use strict";

const REFRESH_MS = 5000;
const SLOWEST_REFRESH_MS = 20000;
const TIMEOUT_MS = 12000;
const LOST_AFTER_MS = SLOWEST_REFRESH_MS + TIMEOUT_MS;

let lastContact = Date.now();
let newestRequest = 0;
let pressing = false;

async function load(options = {}) {
  const request = ++newestRequest;
  const abort = new AbortController();
  setTimeout(() => abort.abort(), TIMEOUT_MS);
  const response = await fetch(location.href, { ...options, signal: abort.signal });
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.getElementById("live")) throw new Error("something else answered");
  // An answer that was overtaken shows the farm as it was before a button was pressed.
  if (request === newestRequest && !pressing) show(page);
  if (page.querySelector(".note")) notes().replaceChildren(...page.querySelectorAll(".note"));
}

// Swaps in the new page, but leaves things open, typed and focused as the person had them.
function show(page) {
  const [old, fresh] = [document, page].map((each) => each.getElementById("live"));
  const drawers = (root) => new Map([...root.querySelectorAll("details")].map((d) => [d.dataset.key, d]));
  const reason = (details) => details?.querySelector("[name=reason]");
  const before = drawers(old);
  const typingIn = [...before.keys()].find((key) => reason(before.get(key)) === document.activeElement);
  for (const [key, details] of drawers(fresh)) {
    details.open = before.get(key)?.open ?? details.open;
    if (details.open && reason(details)) reason(details).value = reason(before.get(key)).value;
  }
  patch(old, fresh);
  reason(drawers(document).get(typingIn))?.focus({ preventScroll: true });
  document.title = page.title;
  lastContact = Date.now();
  setLost(false);
}

// Touches only what changed.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const alike =
    old.childNodes.length > 0 &&
    old.childNodes.length === fresh.childNodes.length &&
    old.cloneNode().isEqualNode(fresh.cloneNode());
  if (!alike) return old.replaceWith(fresh);
  const children = [...fresh.childNodes];
  [...old.childNodes].forEach((child, place) => patch(child, children[place]));
}

function notes() {
  return document.getElementById("notes");
}

function setLost(lost) {
  document.body.classList.toggle("out-of-touch", lost);
  document.body.classList.toggle("in-touch", !lost);
  if (lost) document.title = "NO CONTACT · Pondwatch";
}

function checkContact() {
  if (!document.hidden && Date.now() - lastContact > LOST_AFTER_MS) setLost(true);
}

async function refresh() {
  await load().catch(() => setLost(true));
}

// A large farm on a small gateway is asked less often, to leave it time for its real work.
async function keepCurrent() {
  const began = Date.now();
  await refresh();
  const wait = document.hidden ? Infinity : Math.max(REFRESH_MS, 20 * (Date.now() - began));
  setTimeout(keepCurrent, Math.min(wait, SLOWEST_REFRESH_MS));
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || form.hasAttribute("action")) return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form));
  if (event.submitter?.name) body.set(event.submitter.name, event.submitter.value);
  form.closest("details")?.removeAttribute("open");
  try {
    await load({ method: "POST", body });
  } catch {
    const note = Object.assign(document.createElement("p"), { className: "note failed" });
    note.textContent = "The gateway did not answer, so this may not have been done.";
    notes().replaceChildren(note);
    setLost(true);
  }
});

// Cards change places as risks change, but not while someone is aiming at one.
document.addEventListener("pointerdown", () => (pressing = true));
for (const end of ["pointerup", "pointercancel", "contextmenu"]) {
  document.addEventListener(end, () => (pressing = false));
}

// A phone taken from a pocket shows an old page. Say so at once, until the new one comes.
document.addEventListener("visibilitychange", () => {
  checkContact();
  if (!document.hidden) refresh();
});

setLost(false);
setInterval(checkContact, 1000);
setTimeout(keepCurrent, REFRESH_MS);
