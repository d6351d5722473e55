// One file's text, with the weight of each line.

class SourceView {
  constructor(app, data) {
    Object.assign(this, { app, data });
    this.files = byId("files");
    this.files.append(...data.sources.map(({ name }, value) => element("option", { value }, name)));
    this.files.onchange = () => this.choose(Number(this.files.value), null);
    byId("source-section").hidden = !data.sources.length;
    this.groupings = new Map();
    this.file = 0;
    this.line = null;
  }

  // A Python line's own time includes the kernels that it launches, so each language is apart.
  tally() {
    const { data } = this;
    const { kind } = data.functions.find((fn) => fn.source === this.file) ?? {};
    if (!this.groupings.has(kind)) {
      const describe = (frame) =>
        frame.fn.kind === kind && { id: `${frame.fn.source} ${frame.line}` };
      this.groupings.set(kind, groupFrames(data, describe));
    }
    const grouping = this.groupings.get(kind);
    const metric = kind === "gpu-source" ? "gpu" : this.selected.state.metric;
    const weights = this.selected.weigh(metric);
    const { self, total } = grouping.tally(weights);
    const lines = new Map();
    grouping.rows.forEach(({ frames }, row) => {
      const { fn, line } = data.frames[frames[0]];
      if (fn.source === this.file && total[row])
        lines.set(line, { self: self[row], total: total[row] });
    });
    return { lines, whole: weights.total, metric };
  }

  show(selected) {
    const { source } = selected.state;
    this.selected = selected;
    if (!this.data.sources.length) return;
    if (source === this.place) return this.render();
    this.place = source;
    this.open(source?.file ?? 0, source?.line ? [source.line] : null);
  }

  render() {
    const { lines: texts, doubt, stalls } = this.data.sources[this.file];
    const { lines, whole, metric } = this.tally();
    const amount = (weight) => element("td", {}, weight ? formatWeight(weight, metric) : "");
    this.rows = new Map();
    for (const [number, text] of texts) {
      const { self, total } = lines.get(number) ?? {};
      const row = element(
        "tr",
        {},
        amount(self),
        amount(total),
        shareCell(total ? formatPercent(total, whole) : "", total / whole || 0),
        element("td.dim", {}, number),
        element(
          total ? "td.text" : "td.text.dim",
          {},
          text,
          stalls[number] && element("i.warning", {}, `  ${stalls[number]}`),
        ),
      );
      row.classList.toggle("after-gap", this.rows.size > 0 && !texts.has(number - 1));
      row.classList.toggle("chosen", number === this.line);
      this.rows.set(number, row);
    }
    const headings = ["Self", "Total", "%", "Line", ""].map((text) => element("th", {}, text));
    const body = element("tbody");
    for (const row of this.rows.values()) body.append(row);
    byId("source").replaceChildren(element("thead", {}, element("tr", {}, ...headings)), body);
    byId("source-note").textContent = doubt && `This file ${doubt}.`;
  }

  // At the hottest of `candidates`, or of all lines if that is null.
  open(file, candidates) {
    this.files.value = this.file = file;
    const { lines } = this.tally();
    const heat = (line) => lines.get(line)?.[candidates ? "total" : "self"] ?? 0;
    const hottest = (candidates ?? [...lines.keys()]).sort((a, b) => heat(b) - heat(a))[0];
    this.line = candidates && hottest;
    this.render();
    const scroller = byId("source-scroller");
    scroller.scrollTop = (this.rows.get(hottest)?.offsetTop ?? 0) - scroller.clientHeight / 2;
  }

  choose(file, candidates) {
    this.open(file, candidates);
    this.place = { file, line: this.line };
    this.app.note({ source: this.place }, true);
  }

  // `frames` are of one function.
  reveal(frames = []) {
    const places = frames.map((frame) => this.data.frames[frame]);
    const file = places[0]?.fn.source;
    if (file !== undefined)
      this.choose(
        file,
        places.map(({ line }) => line),
      );
  }
}
