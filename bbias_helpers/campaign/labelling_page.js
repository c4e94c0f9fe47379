// One browser's labelling page. The name, the page and its ticks live here and in no shared state.
// Users' text only ever goes in as text nodes.

const PATIENCE = 8000; // milliseconds without a reply before the person is told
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
  const { question, classes, practice, campaign } = model.get("setup");
  const view = Math.random().toString(36).slice(2);
  const storeKey = `bbias-${campaign}`;
  // `name` is whom `page` was shown to. It changes only when the kernel has answered for a new one.
  const state = { name: "", page: null, visited: [], ...JSON.parse(sessionStorage.getItem(storeKey)) };
  let awaited = null;
  let requests = 0;
  let timer;

  const nameBox = element("input", { type: "text", value: state.name, onchange: () => open(nameBox.value) });
  // JupyterLab takes Enter for itself, so that no change would be reported.
  nameBox.onkeydown = (event) => void (event.key === "Enter" && nameBox.blur());
  const names = element("span");
  const sheet = element("div");
  const message = element("p", { role: "status" });
  const save = button("Save page", () => {
    const blank = state.page.labels.indexOf(null);
    if (blank < 0) ask({ action: "save", labels: state.page.labels });
    else say(`Not saved yet: item ${blank + 1} needs a label.`, true);
  });
  const skip = button("Skip", () => ask({ action: "skip" }));
  const back = button("Back", () => ask({ action: "back", batch: state.visited.at(-1) }));
  el.classList.add("bbias-labelling");
  el.dataset.lmSuppressShortcuts = "true";
  if (practice) el.append(element("p", {}, "Practice only: nothing is kept. Set campaign_dir to label for real."));
  el.append(element("label", {}, "Your name ", nameBox), names, sheet, save, skip, back, message);

  function say(text, failed = false) {
    Object.assign(message, { textContent: text, className: failed ? "failed" : "" });
  }

  function remember() {
    sessionStorage.setItem(storeKey, JSON.stringify(state));
  }

  function allow(allowed) {
    save.disabled = skip.disabled = !allowed || !state.page;
    back.disabled = !allowed || !state.visited.length;
  }

  function item(text, slot) {
    const choices = classes.map((label) => {
      const onchange = () => {
        state.page.labels[slot] = label;
        remember();
      };
      const checked = state.page.labels[slot] === label;
      return element("label", {}, element("input", { type: "radio", name: view + slot, checked, onchange }), label);
    });
    return element("fieldset", {}, element("p", {}, `${slot + 1}. ${text}`), ...choices);
  }

  function draw() {
    sheet.replaceChildren();
    if (!state.page) return;
    const place = element("p", {}, `${state.page.place}, for ${state.name}`);
    sheet.append(place, element("strong", {}, question), ...state.page.texts.map(item));
  }

  function open(name) {
    ask({ action: "open", name });
  }

  function ask(request) {
    awaited = { id: `${view}-${++requests}`, name: state.name, batch: state.page?.batch ?? "", ...request };
    allow(false);
    say("Waiting for the kernel…");
    clearTimeout(timer);
    timer = setTimeout(() => say(SILENT, true), PATIENCE);
    model.send(awaited);
  }

  function receive(reply) {
    if (reply.id !== awaited?.id) return;
    const { action, batch } = awaited;
    awaited = null;
    clearTimeout(timer);
    if (reply.error) {
      say(`That did not work. ${reply.error}`, true);
    } else {
      if (action === "back") state.visited.pop();
      else if (action !== "open") state.visited.push(batch);
      else if (reply.name !== state.name) state.visited = [];
      // A corrected name keeps the ticks.
      if (action === "open" && reply.page?.batch === batch) reply.page.labels = state.page.labels;
      Object.assign(state, { name: reply.name, page: reply.page });
      names.replaceChildren(...reply.names.map((name) => button(name, () => open(name))));
      remember();
      draw();
      say(reply.message);
    }
    nameBox.value = state.name || nameBox.value;
    allow(true);
  }

  model.on("msg:custom", receive);
  model.on("comm_live_update", () => {
    if (model.comm_live) return;
    clearTimeout(timer);
    allow(false);
    say(GONE, true);
  });
  open(state.name);
  return () => clearTimeout(timer);
}

export default { render };
