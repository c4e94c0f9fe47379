// One browser's labelling page. The kernel keeps each person's page and ticks. The browser keeps only the
// name, and ticks that the kernel has not confirmed yet.
// Users' text only ever goes in as text nodes.

const PATIENCE = 8000; // milliseconds without a reply before the person is told
const RETRY = 2000; // a busy JupyterLab can lose the first request, and opening is safe to repeat
const GONE = "The kernel has stopped, so nothing can be saved. Run the notebook again. Your ticks are kept.";
const SILENT =
  "No reply from the kernel, so this is not saved yet. If it was restarted, run the notebook again. " +
  "Your ticks are kept.";

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(text, action) {
  // The second click of a double click may land on a page that the person has not seen.
  return element("button", { onclick: (event) => event.detail > 1 || action() }, text);
}

function render({ model, el }) {
  const { question, classes, practice, campaign, alone } = model.get("setup"); // `alone` asks for no name
  const view = Math.random().toString(36).slice(2);
  const storeKey = `bbias-${campaign}`;
  // `name` is whom `page` was shown to. It changes only when the kernel has answered for a new one.
  const state = { name: "", unsent: null, ...JSON.parse(sessionStorage.getItem(storeKey)), page: null };
  let awaited = null;
  let lastTick = null;
  let requests = 0;
  let timer;
  let retry;

  const nameBox = element("input", { type: "text", value: state.name, onchange: () => open(nameBox.value) });
  // A rating is chosen by its own digit, and any other class by its place.
  const digits = classes.every((label) => /^\d$/.test(label)) ? classes : [..."123456789"].slice(0, classes.length);
  const keys = digits.map((digit, place) => (digit === classes[place] ? digit : `${digit} ${classes[place]}`));
  const help = `Keys: ${keys.join(", ")}. ← and → choose, ${alone ? "" : "↑ and ↓ move, "}and Enter goes on.`;
  const names = element("span");
  const sheet = element("div");
  const message = element("p", { role: "status" });
  const save = button(alone ? "Next" : "Save page", () => {
    const blank = state.page.labels.indexOf(null);
    if (blank < 0) ask({ action: "save", labels: state.page.labels });
    else say(`Not saved yet: item ${blank + 1} needs a label.`, true);
  });
  const skip = button(alone ? "Cannot tell" : "Skip", () => ask({ action: "skip" }));
  const back = button("Back", () => ask({ action: "back", ...state.unsent }));
  el.classList.add("bbias-labelling");
  el.dataset.lmSuppressShortcuts = "true";
  el.tabIndex = -1;
  el.addEventListener("keydown", pressed);
  if (practice) el.append(element("p", {}, "Practice only: nothing is kept. Set campaign_dir to label for real."));
  if (!alone) el.append(element("label", {}, "Your name ", nameBox), names);
  el.append(sheet, save, skip, back, message);

  function say(text, failed = false) {
    Object.assign(message, { textContent: text, className: failed ? "failed" : "" });
  }

  function remember() {
    sessionStorage.setItem(storeKey, JSON.stringify({ name: state.name, unsent: state.unsent }));
  }

  function focusOn(slot, options) {
    const item = sheet.querySelectorAll("fieldset")[slot];
    (item?.querySelector(":checked") ?? item?.querySelector("input"))?.focus(options);
  }

  function pressed(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || (target === nameBox && key !== "Enter")) return;
    const items = [...sheet.querySelectorAll("fieldset")];
    const slot = Math.max(items.indexOf(target.closest("fieldset")), 0);
    const choices = [...(items[slot]?.querySelectorAll("input") ?? [])];
    const chosen = choices.findIndex((choice) => choice.checked);
    if (key === "Enter") {
      if (target === nameBox) el.focus({ preventScroll: true }); // which reports the change of name
      else if (!event.repeat) (target.closest("button") ?? save).click();
    } else if (key === "ArrowUp" || key === "ArrowDown") {
      focusOn(slot + (key === "ArrowUp" ? -1 : 1));
    } else if (key === "ArrowLeft" || key === "ArrowRight") {
      choices[Math.max(chosen + (key === "ArrowLeft" ? -1 : 1), 0)]?.click();
      focusOn(slot);
    } else if (digits.includes(key)) {
      if (!event.repeat) choices[digits.indexOf(key)]?.click();
      if (!event.repeat) focusOn(Math.min(slot + 1, items.length - 1));
    } else {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  }

  function allow(allowed) {
    // A disabled control would lose the focus to JupyterLab, where a digit turns a cell into a heading.
    if (!allowed && el.contains(document.activeElement)) el.focus({ preventScroll: true });
    save.disabled = skip.disabled = !allowed || !state.page;
    for (const choice of sheet.querySelectorAll("input")) choice.disabled = !allowed;
    back.disabled = !allowed || !state.back;
  }

  function item(text, slot) {
    const choices = classes.map((label) => {
      const onchange = () => {
        state.page.labels[slot] = label;
        state.unsent = { batch: state.page.batch, labels: state.page.labels };
        remember();
        lastTick = `${view}-${++requests}`;
        model.send({ id: lastTick, action: "tick", name: state.name, ...state.unsent });
      };
      const checked = state.page.labels[slot] === label;
      return element("label", {}, element("input", { type: "radio", name: view + slot, checked, onchange }), label);
    });
    return element("fieldset", {}, element("p", {}, alone ? text : `${slot + 1}. ${text}`), ...choices);
  }

  function draw() {
    sheet.replaceChildren();
    if (!state.page) return;
    const place = element("p", {}, alone ? state.page.place : `${state.page.place}, for ${state.name}`);
    sheet.append(place, element("strong", {}, question), ...state.page.texts.map(item), element("small", {}, help));
  }

  function open(name) {
    // Ticks belong to the name that they were made under.
    ask({ action: "open", name, ...(name === state.name ? state.unsent : null) });
    retry = setInterval(() => model.send(awaited), RETRY);
  }

  function ask(request) {
    awaited = { id: `${view}-${++requests}`, name: state.name, batch: state.page?.batch ?? "", ...request };
    allow(false);
    say("Waiting for the kernel…");
    stopWaiting();
    timer = setTimeout(() => say(SILENT, true), PATIENCE);
    model.send(awaited);
  }

  function stopWaiting() {
    clearTimeout(timer);
    clearInterval(retry);
  }

  function receive(reply) {
    if (reply.id === lastTick) {
      if (reply.error) return say(`Your ticks are kept in this browser only. ${reply.error}`, true);
      state.unsent = null;
      return remember();
    }
    if (reply.id !== awaited?.id) return;
    awaited = null;
    stopWaiting();
    if (reply.error) {
      say(`That did not work. ${reply.error}`, true);
    } else {
      Object.assign(state, { name: reply.name, page: reply.page, back: reply.back, unsent: null });
      names.replaceChildren(...reply.names.map((name) => button(name, () => open(name))));
      remember();
      draw();
      say(reply.message);
    }
    nameBox.value = state.name || nameBox.value;
    allow(true);
    if (document.activeElement !== el || reply.error) return;
    focusOn(0, { preventScroll: true });
    (sheet.firstChild ?? message).scrollIntoView({ block: "nearest" });
  }

  model.on("msg:custom", receive);
  model.on("comm_live_update", () => {
    if (model.comm_live) return;
    stopWaiting();
    allow(false);
    say(GONE, true);
  });
  open(state.name);
  return stopWaiting;
}

export default { render };
