// Holds the state of the controls, and has every view drawn again when it changes.

const UNNARROWED = {
  search: "",
  focus: false,
  range: null,
  threads: null,
  region: null,
  finding: null,
};

class App {
  constructor(data) {
    this.data = data;
    this.state = {
      ...UNNARROWED,
      metric: data.metric,
      pythonOnly: false,
      idle: false,
      invert: false,
      lines: "users",
      widths: "after",
    };
    this.flame = new FlameGraph(this);
    this.source = new SourceView(data);
    this.timeline = data.compares ? null : new Timeline(this, data);
    byId("timeline-section").hidden = data.compares;
    this.views = [
      new Controls(this, data),
      this.timeline,
      this.flame,
      new Tables(this, data),
      this.source,
    ];
    showRuns(data);
    if (data.overview) showOverview(this, data.overview);
    this.update({});
    // A scroll bar that comes or goes changes the width too.
    new ResizeObserver(() => requestAnimationFrame(() => this.resize())).observe(byId("toolbar"));
    addEventListener("resize", () => this.resize());
  }

  update(change) {
    this.state = { ...this.state, ...change };
    const selected = new Selected(this.data, this.state);
    for (const view of this.views) view?.show(selected);
  }

  resize() {
    this.timeline?.paint();
    this.flame.layOut();
  }
}

async function start() {
  try {
    const data = await loadData();
    document.querySelector("main").hidden = false;
    window.app = new App(data);
    byId("loading").remove();
  } catch (error) {
    byId("loading").textContent =
      `This profile cannot be shown (${error.message}). The file may be damaged, ` +
      "or the browser too old for it.";
    throw error;
  }
}

start();
