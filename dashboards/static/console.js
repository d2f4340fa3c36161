// What every page does: follow the store, send its buttons to the API, and apply its filters.

const LOOK_EVERY = 2000;
const toast = document.getElementById("toast");
// Each live part as the server last sent it, before any chart was drawn in it.
const sent = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));
let revision = document.body.dataset.revision;
let refreshes = 0;
let hiding;

export async function call(method, address, body) {
  const response = await fetch(address, {
    method,
    headers: { "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  if (response.status === 204) return null;
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) {
    const error = new Error(answer.detail ?? "The console failed. Its log says why.");
    throw Object.assign(error, { status: response.status });
  }
  return answer;
}

export function complain(error) {
  toast.textContent = error.message;
  toast.hidden = false;
  clearTimeout(hiding);
  hiding = setTimeout(() => (toast.hidden = true), 10000);
}

// Fetches the page again and swaps the live parts that changed, but never a field that is being filled.
export async function refresh() {
  const turn = ++refreshes;
  const response = await fetch(location.href);
  if (!response.ok) throw new Error("The page cannot be brought up to date.");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (turn !== refreshes) return;
  revision = page.body.dataset.revision;
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    const focused = old.contains(document.activeElement) ? document.activeElement : null;
    if (sent.get(fresh.id) === fresh.outerHTML || focused?.matches("input, select")) continue;
    sent.set(fresh.id, fresh.outerHTML);
    const controls = (part) => [...part.querySelectorAll("a, button, [tabindex]")];
    const place = controls(old).indexOf(focused);
    old.replaceWith(fresh);
    controls(fresh)[place]?.focus({ preventScroll: true });
  }
  drawCharts();
}

// A slow store is asked less often, so that a wall of dashboards never starves the stream.
async function follow() {
  const started = performance.now();
  let answered = true;
  try {
    if (!document.hidden && (await call("GET", "/api/revision")) !== revision) await refresh();
  } catch {
    answered = false;
  }
  document.getElementById("offline").hidden = answered;
  setTimeout(follow, Math.max(LOOK_EVERY, 10 * (performance.now() - started)));
}

async function press(button) {
  const { post, body, confirm: question } = button.dataset;
  if (button.ariaBusy || (question && !confirm(question))) return;
  button.ariaBusy = true;
  try {
    await call("POST", post, body && JSON.parse(body));
    await refresh();
  } catch (error) {
    complain(error);
  }
  button.ariaBusy = null;
}

function edit({ edit: kind, id, name }) {
  const dialog = document.getElementById(kind);
  const form = dialog.querySelector("form");
  const fault = dialog.querySelector(".fault");
  dialog.querySelector("output").textContent = name;
  form.querySelector("input").value = kind === "rename" ? name : "";
  fault.textContent = "";
  form.onreset = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      await call("POST", `/api/stressors/${id}/${kind}`, Object.fromEntries(new FormData(form)));
      dialog.close();
      await refresh();
    } catch (error) {
      fault.textContent = error.message;
    }
  };
  dialog.showModal();
}

// Only what was chosen goes into the address, so that the rest keeps following the data.
function applyFilters(form) {
  const chosen = [...form.elements].filter((field) => field.value && (field.type !== "date" || "given" in field.dataset));
  const query = new URLSearchParams(chosen.map((field) => [field.name, field.value]));
  if (query.has("start")) query.delete("last");
  if (`${query}` !== location.search.slice(1)) location.search = query;
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.post) press(target);
  if (target.dataset.edit) edit(target.dataset);
});

// A date that is being typed changes at every digit, so it waits for Enter or for the focus to leave.
let typing = false;
document.addEventListener("pointerdown", () => (typing = false));
document.addEventListener("keydown", ({ target, key }) => {
  typing = target.type === "date" && key !== "Enter";
  if (target.type === "date" && key === "Enter") applyFilters(target.form);
});
document.addEventListener("change", ({ target }) => {
  if (target.form?.id !== "filters") return;
  target.dataset.given = "";
  if (typing) target.onblur = () => applyFilters(target.form);
  else applyFilters(target.form);
});

drawCharts();
if (sent.size) setTimeout(follow, LOOK_EVERY);
