// Keeps a page current, posts its forms in place, and adds keys. The server renders everything.

const main = document.querySelector("main");
const DOUBLE_CLICK_MS = 800;

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const holdsTyping = (node) =>
  [...node.querySelectorAll("textarea, input:not([type])")].some((box) => box.value !== box.defaultValue);

async function load(url, options) {
  try {
    const response = await fetch(url, options);
    return { response, page: new DOMParser().parseFromString(await response.text(), "text/html") };
  } catch {
    return {};
  }
}

// Makes `old` like `fresh` with the fewest changes, so that focus, typing, selection and scrolling survive.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old.matches("form")) {
    if (old.getAttribute("action") !== fresh.getAttribute("action")) return old.replaceWith(fresh);
    if (old.ariaBusy || old.querySelector("[role=alert]")) return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (["open", "style", "data-settling"].includes(name)) continue;
    fresh.hasAttribute(name) ? old.setAttribute(name, fresh.getAttribute(name)) : old.removeAttribute(name);
  }
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  const known = new Map([...old.children].filter((node) => node.id).map((node) => [node.id, node]));
  for (const [id, node] of known) {
    if (!ids.has(id)) holdsTyping(node) ? wanted.splice([...old.childNodes].indexOf(node), 0, node) : node.remove();
  }
  wanted.forEach((node, index) => {
    const here = old.childNodes[index];
    const twin = node.id ? known.get(node.id) : here?.id ? undefined : here;
    if (twin !== here || !twin) old.insertBefore(twin ?? node, here ?? null);
    if (twin) morph(twin, node);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

async function refresh() {
  const { response, page } = await load(location.href);
  document.getElementById("offline").hidden = Boolean(response?.ok);
  if (!response?.ok) return;
  const root = document.documentElement;
  const following = main.querySelector("[data-follow]") && scrollY + innerHeight > root.scrollHeight - 40;
  morph(main, page.querySelector("main"));
  document.title = page.title;
  if (following) scrollTo(0, root.scrollHeight);
}

async function keepCurrent() {
  // A page that is slow to make is asked for less often, to leave the machine to the workers.
  for (let took = 0; ; ) {
    await sleep(Math.max((main.dataset.refresh || 1) * 1000, took * 4));
    const began = performance.now();
    if (main.dataset.refresh && !document.hidden) await refresh();
    took = performance.now() - began;
  }
}

// Each reason goes beside its field, or else at the end of the form. What was typed stays.
function showRefusal(form, page) {
  const silence = { textContent: "The server did not answer. Is `inspan ui` running?", dataset: {} };
  const reasons = page?.querySelectorAll("[data-reason]") ?? [];
  for (const { textContent, dataset } of reasons.length ? reasons : [silence]) {
    const field = [...form.elements].find((it) => dataset.reason && it.name === dataset.reason && it.type !== "submit");
    const alert = Object.assign(document.createElement("p"), { role: "alert", textContent });
    alert.className = field ? "mistake" : "callout bad prose";
    alert.dataset.reason = dataset.reason ?? "";
    if (field) field.ariaInvalid = "true";
    (field?.closest("fieldset, .field") ?? form).append(alert);
  }
  form.querySelector("[role=alert]").scrollIntoView({ block: "nearest" });
}

function clearRefusal(form) {
  for (const alert of form.querySelectorAll("[role=alert]")) alert.remove();
  for (const field of form.elements) field.ariaInvalid = null;
}

// Only the unit changes, and it does not shrink: nothing else moves under the pointer.
function showInUnit(unit, page) {
  unit.style.minHeight = `${unit.offsetHeight}px`;
  for (const old of [unit, ...main.querySelectorAll("[data-total]")]) {
    const fresh = page.getElementById(old.id);
    fresh ? morph(old, fresh) : old.replaceChildren();
  }
  unit.tabIndex = -1;
  unit.focus({ preventScroll: true });
}

async function settle(part, change) {
  part.dataset.settling = "";
  await change();
  await sleep(DOUBLE_CLICK_MS);
  delete part.dataset.settling;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) return;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  const target = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const doubleClick = sleep(DOUBLE_CLICK_MS);
  form.ariaBusy = "true";
  const { response, page } = await load(target, { method: "POST", body });
  if (response?.ok && new URL(response.url).pathname !== location.pathname) {
    await doubleClick;
    form.reset();
    return location.assign(response.url);
  }
  form.ariaBusy = null;
  clearRefusal(form);
  if (!response?.ok) return showRefusal(form, page);

  const unit = form.closest("[data-unit]");
  form.reset();
  document.getElementById("news").replaceChildren(...page.getElementById("news").children);
  settle(unit ?? main, () => (unit ? showInUnit(unit, page) : refresh()));
});

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-look-again]")) return;
  clearRefusal(target.form);
  settle(main, refresh);
  scrollTo(0, 0);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
  const rows = [...document.querySelectorAll("[data-row]")];
  const lies = (where) => (row) => document.activeElement.compareDocumentPosition(row) & where;
  const target = {
    j: rows.find(lies(Node.DOCUMENT_POSITION_FOLLOWING)),
    k: rows.findLast(lies(Node.DOCUMENT_POSITION_PRECEDING)),
    "/": document.querySelector("[type=search]"),
  }[event.key];
  if (!target) return;
  event.preventDefault();
  target.focus();
});

// A link, such as a launch's tab or the inbox's next page, would drop what is typed.
addEventListener("beforeunload", (event) => holdsTyping(main) && event.preventDefault());

// Back can bring a page out of the browser's memory, with a form still waiting to leave it.
addEventListener("pageshow", () => main.querySelector("form[aria-busy]")?.removeAttribute("aria-busy"));

// The news has been told, and a reload must not tell it again.
const address = new URL(location.href);
address.searchParams.delete("news");
history.replaceState(null, "", address);

keepCurrent();
