// Plots what was held over time, stacked by the user's lines, and chooses the moment that the other
// views show.

const LINE_COLOURS = ["#3463c4", "#f0a63a", "#45b582", "#dd7fc0", "#62a8f0", "#b5713f", "#9b7be0"];
const OTHER_LINES = { name: "your other lines", colour: "#77808f" };
const NO_LINE = { name: "outside your code", colour: "#a3abb866" };
// In peaks. A limit beyond it would flatten the plot, and is only named.
const HIGHEST_LIMIT = 2.5;

class MemoryPanel {
  constructor(app, data) {
    Object.assign(this, { app, data, canvas: byId("memory-plot") });
    const lineOfNode = [null];
    for (let node = 1; node < data.parents.length; node++) {
      const frame = data.frames[data.nodeFrames[node]];
      lineOfNode.push(frame.fn.style === "users" ? frame : lineOfNode[data.parents[node]]);
    }
    this.lineOfStack = Array.from(data.stackNodes, (node) => lineOfNode[node]);
    this.canvas.onclick = (event) => this.choose(this.momentUnder(event));
    this.canvas.onpointermove = (event) => this.hover(event);
    this.canvas.onpointerleave = hideTooltip;
    this.canvas.onkeydown = (event) => this.press(event);
  }

  show({ state }) {
    const { memory } = this.data;
    this.state = state;
    this.metric = [state.metric, "gpu-memory", "memory"].find((id) => memory[id]);
    this.moments = memory[this.metric].moments;
    this.chosen = this.data.momentAt(this.metric, state.at);
    const key = `${this.metric} ${state.threads?.name}`;
    if (this.stackedFor !== key) this.stack();
    this.stackedFor = key;
    byId("memory-title").textContent = METRICS[this.metric].title;
    const held = formatBytes(sum([...this.chosen.byBand.values()]));
    byId("memory-text").textContent = `${held} ${this.chosen.when}. In all: ${this.chosen.uses}.`;
    this.paint();
  }

  // The lines that ever held most get a band each.
  stack() {
    const { threads } = this.state;
    const most = new Map();
    for (const moment of this.moments) {
      const { blocks, stacks, amounts } = moment.cells;
      moment.byLine = new Map();
      for (const { lane, first } of blocks) {
        if (threads && !threads.lanes.has(lane)) continue;
        const line = this.lineOfStack[stacks[first]];
        moment.byLine.set(line, (moment.byLine.get(line) ?? 0) + amounts[first]);
      }
      for (const [line, bytes] of moment.byLine) {
        if (line) most.set(line, Math.max(most.get(line) ?? 0, bytes));
      }
    }
    const lines = [...most.keys()].sort((a, b) => most.get(b) - most.get(a));
    const own = new Map(
      lines
        .slice(0, LINE_COLOURS.length)
        .map((line, i) => [line, { name: line.label, colour: LINE_COLOURS[i] }]),
    );
    const bands = [NO_LINE, OTHER_LINES, ...[...own.values()].reverse()];
    for (const moment of this.moments) {
      moment.byBand = new Map(bands.map((band) => [band, 0]));
      for (const [line, bytes] of moment.byLine) {
        const band = line ? (own.get(line) ?? OTHER_LINES) : NO_LINE;
        moment.byBand.set(band, moment.byBand.get(band) + bytes);
      }
    }
    const isUsed = (band) => this.moments.some(({ byBand }) => byBand.get(band));
    const items = bands.filter(isUsed).map(({ colour, name }) => legendItem(colour, name));
    byId("memory-legend").replaceChildren(...items.reverse());
  }

  xOf(timeS) {
    const { fromS, toS } = this.data;
    const share = clamp((timeS - fromS) / (toS - fromS || 1), 0, 1);
    return PLOT.left + Math.round((this.width - PLOT.left - 1) * share);
  }

  // A moment reaches halfway to its neighbours.
  edgesOf(index) {
    const [before, own, after] = [-1, 0, 1].map((apart) => this.moments[index + apart]?.timeS);
    const x = this.xOf(own);
    return [
      before === undefined ? Math.max(x - 3, PLOT.left) : this.xOf((before + own) / 2),
      after === undefined ? x + 3 : this.xOf((own + after) / 2),
    ];
  }

  paint() {
    const axisY = PLOT.top + PLOT.height;
    this.width = this.canvas.parentElement.clientWidth;
    const context = prepareCanvas(this.canvas, this.width, axisY + PLOT.axisHeight);
    const peak = Math.max(1, ...this.moments.map(({ byBand }) => sum([...byBand.values()])));
    const { limit } = this.chosen;
    const showsLimit = limit > 0 && limit <= HIGHEST_LIMIT * peak;
    const top = 1.04 * Math.max(peak, showsLimit ? limit : 0);
    const yOf = (bytes) => Math.round(axisY - (PLOT.height * bytes) / top);
    this.paintAxes(context, yOf, top, axisY);
    this.moments.forEach(({ byBand }, index) => {
      const [left, right] = this.edgesOf(index);
      let below = 0;
      for (const [{ colour }, bytes] of byBand) {
        context.fillStyle = colour;
        context.fillRect(left, yOf(below + bytes), right - left, yOf(below) - yOf(below + bytes));
        below += bytes;
      }
    });
    context.fillStyle = themeColour("more");
    if (showsLimit) context.fillRect(PLOT.left, yOf(limit), this.width, 1);
    if (limit) {
      const text = `limit ${formatBytes(limit)}${showsLimit ? "" : ", far above"}`;
      context.fillText(text, PLOT.left + 4, (showsLimit ? yOf(limit) : PLOT.top) + 9);
    }
    context.fillStyle = getComputedStyle(document.body).color;
    context.fillRect(this.xOf(this.chosen.timeS), PLOT.top - 4, 1, PLOT.height + 4);
  }

  // Steps go along the top, and seconds along the bottom.
  paintAxes(context, yOf, top, axisY) {
    const [dim, rule] = ["dim", "rule"].map(themeColour);
    const unit = 1024 ** Math.floor(Math.log2(top) / 10);
    const tick = unit * roundUp(top / unit / 5);
    context.textAlign = "right";
    for (let bytes = 0; bytes <= top; bytes += tick) {
      context.fillStyle = rule;
      context.fillRect(PLOT.left - 4, yOf(bytes), this.width, 1);
      context.fillStyle = dim;
      context.fillText(formatBytes(bytes).replace(".0 ", " "), PLOT.left - 8, yOf(bytes));
    }
    const bars = this.data.steps?.plots[this.state.rank].bars.filter(({ count }) => count) ?? [];
    if (bars.length) context.fillText("Step", PLOT.left - 8, 10);
    context.textAlign = "left";
    const mark = (x, y, text) => {
      context.fillRect(x, y - 6, 1, 13);
      if (x + 4 + context.measureText(text).width < this.width) context.fillText(text, x + 4, y);
    };
    let freeX = 0;
    for (const { fromS, first } of bars) {
      if (this.xOf(fromS) < freeX) continue;
      mark(this.xOf(fromS), 10, formatCount(first));
      freeX = this.xOf(fromS) + 70;
    }
    const { fromS, toS } = this.data;
    const apartS = roundUp((90 * (toS - fromS || 1)) / Math.max(this.width, 90));
    for (let count = Math.ceil(fromS / apartS); count * apartS < toS; count++)
      mark(this.xOf(count * apartS), axisY + 10, formatMoment(count * apartS));
  }

  momentUnder({ clientX }) {
    const { fromS, toS } = this.data;
    const x = clientX - this.canvas.getBoundingClientRect().left - PLOT.left;
    return this.data.momentAt(this.metric, fromS + ((toS - fromS) * x) / (this.width - PLOT.left));
  }

  choose({ timeS }, cause) {
    this.app.update({ metric: this.metric, at: Number(timeS.toFixed(6)) }, cause);
  }

  press(event) {
    const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const next = way && this.moments[this.moments.indexOf(this.chosen) + way];
    if (!next) return;
    event.preventDefault();
    this.choose(next, "moving");
  }

  hover(event) {
    const { when, byBand } = this.momentUnder(event);
    const total = sum([...byBand.values()]);
    const parts = [...byBand].reverse().filter(([, bytes]) => bytes > total / 100);
    showTooltip(
      event,
      element("b", {}, `${formatBytes(total)} ${when}`),
      ...parts.map(([{ name, colour }, bytes]) => legendItem(colour, `${formatBytes(bytes)} ${name}`)),
    );
  }
}
