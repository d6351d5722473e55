// The toolbar, the theme and the keys that work anywhere.

const CHECKBOXES = { focus: "focus", "python-only": "pythonOnly", idle: "idle", invert: "invert" };

class Controls {
  constructor(app, data) {
    Object.assign(this, { app, data });
    for (const { id: metric, title } of data.metrics) {
      const onclick = () => app.update({ metric });
      byId("metrics").append(element("button", { value: metric, onclick }, title));
    }
    for (const [id, key] of Object.entries(CHECKBOXES)) {
      byId(id).onchange = ({ target }) => app.update({ [key]: target.checked });
    }
    for (const id of ["lines", "widths"]) {
      byId(id).onchange = ({ target }) => app.update({ [id]: target.value });
    }
    byId("lines").hidden = data.compares;
    byId("search").oninput = ({ target }) => app.update({ search: target.value }, "typing");
    addEventListener("keydown", (event) => this.press(event));

    const system = matchMedia("(prefers-color-scheme: dark)");
    const setTheme = (dark) => {
      document.documentElement.classList.toggle("dark", dark);
      byId("theme").textContent = dark ? "Light" : "Dark";
    };
    setTheme(system.matches);
    system.onchange = byId("theme").onclick = (event) => {
      setTheme(event.matches ?? !isDark());
      app.update({});
    };
  }

  show({ state, pattern, now, before }) {
    const { noun, states } = METRICS[state.metric];
    for (const button of byId("metrics").children)
      button.ariaPressed = button.value === state.metric;
    for (const [id, key] of Object.entries(CHECKBOXES)) byId(id).checked = state[key];
    for (const id of ["lines", "widths"]) byId(id).value = state[id];
    byId("widths").hidden = !before;
    for (const option of byId("widths").options) {
      const name = this.data.compares ? option.value : option.dataset.steps;
      option.textContent = `Widths as ${name}`;
    }
    byId("focus").parentElement.hidden = !pattern;
    byId("idle").parentElement.hidden =
      !states.includes(IDLE_HELPER) || !this.data.hasIdleHelpers || !!state.threads;
    if (byId("search").value !== state.search) byId("search").value = state.search;
    byId("search").ariaInvalid = state.search !== "" && !pattern;

    const show = (weight) => formatWeight(weight, state.metric);
    const from = before ? `${show(before.total)}${state.compare ? " if typical" : ""} → ` : "";
    byId("total").textContent = `${from}${show(now.total)} of ${noun}`;
    let matched = state.search && "Not a regular expression";
    if (pattern)
      matched = state.focus
        ? ""
        : `${show(now.matched)} matched, ${formatPercent(now.matched, now.total)}`;
    byId("matched").textContent = matched;
    this.showChips(state);
  }

  // One for each thing that narrows the views, to undo it.
  showChips({ metric, at, range, steps, compare, phase, threads, region, finding }) {
    const { timeAt, regions, phases, overview } = this.data;
    const prefix = isSame({ steps, range }, this.app.steady) ? "steady state: " : "";
    const texts = {
      range: range && prefix + range.map((slice) => formatMoment(timeAt(slice))).join(" to "),
      steps: steps && prefix + this.data.steps.nameOf(steps),
      compare: compare && "compared with typical steps",
      phase: phase !== null && phases[phase],
      threads: threads?.name,
      region: region !== null && (regions[region] || "outside any region"),
      finding: finding !== null && overview.findings[finding].id,
    };
    // What is held is of one moment, whatever span is chosen.
    if (METRICS[metric].isLive) {
      const moment = at !== null && this.data.momentAt(metric, at);
      Object.assign(texts, { range: null, steps: null, at: moment && moment.when });
    }
    const chip = ([key, text]) =>
      element(
        "button.clip",
        { title: "Remove this filter", onclick: () => this.app.update({ [key]: UNNARROWED[key] }) },
        `× ${text}`,
      );
    byId("chips").replaceChildren(
      ...Object.entries(texts)
        .filter(([, text]) => text)
        .map(chip),
    );
  }

  press(event) {
    const { app } = this;
    const search = byId("search");
    const atOpening = { ...UNNARROWED, steps: app.opening.steps, range: app.opening.range };
    let actions = {
      "/": () => {
        search.focus();
        search.select();
      },
      n: () => app.flame.nextMatch(1),
      N: () => app.flame.nextMatch(-1),
      i: () => app.update({ invert: !app.state.invert }),
      p: () => app.update({ pythonOnly: !app.state.pythonOnly }),
      Escape: () => (app.flame.zoomed.parent ? app.flame.reset() : app.update(atOpening)),
    };
    this.data.metrics.forEach(({ id }, i) => (actions[i + 1] = () => app.update({ metric: id })));
    if (event.target === search) {
      actions = {
        Enter: () => app.flame.nextMatch(event.shiftKey ? -1 : 1),
        Escape: () => {
          app.update({ search: "" });
          search.blur();
        },
      };
    }
    const isTyping = event.target.matches?.("select, [type=number]");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }
}
