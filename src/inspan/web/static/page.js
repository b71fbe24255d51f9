// Keeps a page current, posts its forms in place, and adds keys. The server renders everything.

const main = document.querySelector("main");

async function load(url, options) {
  const response = await fetch(url, options);
  return { response, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

// Makes `old` like `fresh` with the fewest changes, so that focus, selection and scrolling survive.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old.matches("form") && old.action === fresh.action) return; // It may hold typing, or an error.
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    fresh.hasAttribute(name) ? old.setAttribute(name, fresh.getAttribute(name)) : old.removeAttribute(name);
  }
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  const known = new Map([...old.children].filter((node) => node.id).map((node) => [node.id, node]));
  for (const [id, node] of known) if (!ids.has(id)) node.remove();
  wanted.forEach((node, index) => {
    const here = old.childNodes[index];
    const twin = node.id ? known.get(node.id) : here?.id ? undefined : here;
    if (twin !== here || !twin) old.insertBefore(twin ?? node, here ?? null);
    if (twin) morph(twin, node);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

async function keepCurrent() {
  let took = 0;
  while (Number(main.dataset.refresh)) {
    // A page that is slow to make is asked for less often, to leave the machine to the workers.
    await new Promise((wake) => setTimeout(wake, Math.max(main.dataset.refresh * 1000, took * 4)));
    if (document.hidden) continue;
    const began = performance.now();
    const { response, page } = await load(location.href).catch(() => ({}));
    took = performance.now() - began;
    document.getElementById("offline").hidden = Boolean(response?.ok);
    if (!response?.ok) continue;
    const root = document.documentElement;
    const following = main.querySelector("[data-follow]") && scrollY + innerHeight > root.scrollHeight - 40;
    morph(main, page.querySelector("main"));
    document.title = page.title;
    if (following) scrollTo(0, root.scrollHeight);
  }
}

// A refusal is shown beside its form, and what was typed stays.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  form.ariaBusy = "true";
  form.querySelector("[role=alert]")?.remove();
  const { response, page } = await load(form.action, { method: "POST", body }).catch(() => ({}));
  form.ariaBusy = null;
  if (response?.ok) return location.assign(response.url);
  const alert = Object.assign(document.createElement("p"), { role: "alert", className: "callout bad prose" });
  alert.textContent = page?.getElementById("error")?.textContent ?? "The server did not answer. Is `inspan ui` running?";
  form.append(alert);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea")) return;
  const rows = [...document.querySelectorAll("[data-row]")];
  const at = rows.indexOf(document.activeElement);
  const target = { j: rows[at + 1], k: rows[at - 1], "/": document.querySelector("[type=search]") }[event.key];
  if (!target) return;
  event.preventDefault();
  target.focus();
});

keepCurrent();
