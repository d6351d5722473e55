// Draws the time of each step, stacked by phase, and handles the pointer and the keys on it.

const PLOT = { left: 68, top: 26, height: 120, stripHeight: 18, axisHeight: 18 };
// So that a few steps are still bars, and a slow one among thousands is still seen.
const FEWEST_PLOTTED_STEPS = 24;
const NARROWEST_SLOW_BAR = 3;
// More of them than one in this many pixels would hide the typical steps.
const ROOM_FOR_SLOW_BAR = 24;
// In medians. Taller bars are cut off, or they would flatten all others.
const TALLEST_BAR = 10;

function describeBar(bar, medianS) {
  const title = nameSteps(bar.first, bar.last).replace("s", "S");
  const time = (bar.isExact ? "" : "about ") + formatSeconds(bar.meanS);
  const remarks = [
    bar.count > 1 ? `${time} on average, ${formatSeconds(bar.longestS)} at most` : time,
    bar.isSlow && `${(bar.meanS / medianS).toFixed(1)} times the median`,
    !bar.isSlow && bar.slow && `${formatCount(bar.slow)} slow`,
    bar.warmsUp && "warming up",
    bar.evaluationS && `and ${formatSeconds(bar.evaluationS)} of evaluation`,
  ];
  return `${title}: ${remarks.filter(Boolean).join(", ")}`;
}

class StepPlot {
  constructor(app, data) {
    Object.assign(this, { app, data, steps: data.steps, canvas: byId("step-plot") });
    const { edges } = this.steps;
    this.stepCount = Math.max(edges.at(-1) - edges[0], FEWEST_PLOTTED_STEPS);
    this.canvas.onpointerdown = (event) => this.startDrag(event);
    this.canvas.onpointermove = (event) => this.move(event);
    this.canvas.onpointerup = (event) => this.endDrag(event);
    this.canvas.onpointercancel = () => this.endDrag(null);
    this.canvas.onpointerleave = hideTooltip;
    this.canvas.onkeydown = (event) => this.press(event);
  }

  show({ state }) {
    this.state = state;
    this.plot = this.steps.plots[state.rank];
    this.medianS = this.steps.series[this.plot.series].medianS;
    this.steps.splitByPhase(this.plot);
    this.bars = this.plot.bars.filter((bar) => bar.count);
    this.paint();
  }

  xOf(step) {
    const room = this.width - PLOT.left;
    return PLOT.left + Math.round((room * (step - this.steps.edges[0])) / this.stepCount);
  }

  // Its left edge and its width.
  placeOf(bar, least = this.prominent.has(bar) ? NARROWEST_SLOW_BAR : 1) {
    const [left, right] = [this.xOf(bar.first), this.xOf(bar.last + 1)];
    const width = Math.max(right - left - (right - left > 4 ? 1 : 0), least);
    return [Math.min(left, this.width - width), width];
  }

  isChosen(bar, choice) {
    if (choice === SLOW_STEPS) return bar.slow > 0;
    if (choice) return bar.index >= choice[0] && bar.index < choice[1];
    const [fromS, toS] = this.state.range?.map(this.data.timeAt) ?? [-Infinity, Infinity];
    return bar.toS > fromS && bar.fromS < toS;
  }

  // The bars that are drawn over their neighbours, the tallest first.
  findProminent() {
    const fitsAll = this.width / this.stepCount >= NARROWEST_SLOW_BAR;
    const unusual = this.bars.filter((bar) => bar.isSlow || bar.warmsUp);
    unusual.sort((a, b) => b.meanS - a.meanS);
    return new Set(fitsAll ? unusual : unusual.slice(0, this.width / ROOM_FOR_SLOW_BAR));
  }

  // Steps that grow longer all fit, while a few outliers need not.
  findTopS() {
    const steady = this.bars.filter((bar) => !bar.warmsUp);
    const tallest = (bars, key) => Math.max(0, ...bars.map((bar) => bar[key]));
    const usualS = tallest(
      steady.filter((bar) => !bar.isSlow),
      "meanS",
    );
    const allS = tallest(steady.length ? steady : this.bars, "longestS");
    return 1.04 * Math.max(usualS, Math.min(allS, TALLEST_BAR * this.medianS)) || 1e-6;
  }

  paint(choice = this.state.steps) {
    const evaluates = this.plot.lastEvaluationS || this.bars.some((bar) => bar.evaluationS);
    const axisY = PLOT.top + PLOT.height + (evaluates ? PLOT.stripHeight : 0);
    this.width = this.canvas.parentElement.clientWidth;
    const context = prepareCanvas(this.canvas, this.width, axisY + PLOT.axisHeight);
    const topS = this.findTopS();
    this.prominent = this.findProminent();
    const yOf = (seconds) => PLOT.top + PLOT.height * (1 - Math.min(seconds / topS, 1));
    this.paintAxes(context, yOf, topS, axisY);
    if (Array.isArray(choice) && !isSame(choice, this.steps.steady)) {
      const [first, last] = this.steps.stepsOf(choice);
      const [left, width] = this.placeOf({ first, last }, NARROWEST_SLOW_BAR);
      context.fillStyle = themeColour("tint");
      context.fillRect(left - 2, 0, width + 4, axisY);
    }
    const colours = { slow: themeColour("more"), dim: themeColour("dim") };
    const layerOf = (bar) => (this.prominent.has(bar) ? 2 : bar.isSlow ? 0 : 1);
    for (const bar of [...this.bars].sort((a, b) => layerOf(a) - layerOf(b)))
      this.paintBar(context, bar, yOf, colours, this.isChosen(bar, choice) ? 1 : 0.4);
    context.globalAlpha = 1;
    this.labelCutBars(context, topS, colours);
    if (evaluates) this.paintEvaluations(context);
  }

  paintAxes(context, yOf, topS, axisY) {
    const [dim, rule] = ["dim", "rule"].map(themeColour);
    const tickS = roundUp(topS / 5);
    context.textAlign = "right";
    for (let tick = 0; tick * tickS <= topS; tick++) {
      const y = Math.round(yOf(tick * tickS));
      context.fillStyle = rule;
      context.fillRect(PLOT.left - 4, y, this.width, 1);
      context.fillStyle = dim;
      context.fillText(formatSeconds(tick * tickS).replace(/\.0+ /, " "), PLOT.left - 8, y);
    }
    context.fillText("Step", PLOT.left - 8, axisY + 11);
    context.textAlign = "left";
    const { edges } = this.steps;
    const apart = Math.max(1, roundUp((90 * this.stepCount) / Math.max(this.width, 90)));
    for (let step = apart * Math.ceil(edges[0] / apart); step < edges.at(-1); step += apart) {
      const [x, text] = [this.xOf(step), formatCount(step)];
      context.fillRect(x, axisY + 2, 1, PLOT.axisHeight - 5);
      if (x + 4 + context.measureText(text).width < this.width)
        context.fillText(text, x + 4, axisY + 11);
    }
  }

  paintBar(context, bar, yOf, colours, alpha) {
    const [left, width] = this.placeOf(bar);
    const [bottom, top] = [yOf(0), yOf(bar.meanS)];
    const chosenPhase = this.data.phases[this.state.phase];
    const isBehind = bar.isSlow && !this.prominent.has(bar);
    if (bar.count > 1 || isBehind) {
      context.globalAlpha = alpha * (bar.slow ? 0.25 : 0.15);
      context.fillStyle = bar.slow ? colours.slow : colours.dim;
      const peak = yOf(bar.longestS);
      context.fillRect(left, peak, width, (isBehind ? bottom : top) - peak);
    }
    if (isBehind) return;
    let y = bottom;
    for (const [name, share] of bar.split) {
      const height = share * (bottom - top);
      context.globalAlpha = alpha * ((chosenPhase ?? name) === name ? 1 : 0.25);
      context.fillStyle = phaseColour(name);
      context.fillRect(left, (y -= height), width, height);
    }
    if (!bar.isSlow) return;
    context.globalAlpha = alpha;
    context.fillStyle = colours.slow;
    context.beginPath();
    context.arc(left + width / 2, top - 6, 3, 0, 2 * Math.PI);
    context.fill();
  }

  // The tallest first, as far as there is room.
  labelCutBars(context, topS, colours) {
    const taken = [];
    const cut = [...this.prominent].filter((bar) => bar.meanS > topS);
    context.fillStyle = colours.dim;
    for (const bar of cut) {
      const [left, width] = this.placeOf(bar);
      context.clearRect(left, PLOT.top + 6, width, 2);
      const text = formatSeconds(bar.meanS);
      const size = context.measureText(text).width;
      const x = Math.min(left + (width - size) / 2, this.width - size);
      if (taken.some(([from, to]) => x < to && x + size > from)) continue;
      taken.push([x - 8, x + size + 8]);
      context.fillText(text, x, 8);
    }
  }

  // In a strip of their own, as they are no part of a step's time.
  paintEvaluations(context) {
    const y = PLOT.top + PLOT.height + 4;
    const marks = this.bars.map((bar) => [this.placeOf(bar)[0], bar.evaluationS]);
    marks.push([this.xOf(this.bars.at(-1).last + 1), this.plot.lastEvaluationS]);
    const shown = marks
      .filter(([, seconds]) => seconds)
      .map(([x, seconds]) => [Math.min(x, this.width - 4), formatSeconds(seconds)]);
    const dim = (context.fillStyle = themeColour("dim"));
    context.fillText("Evaluation", 0, y + 7, PLOT.left - 8);
    let usedUntil = PLOT.left;
    shown.forEach(([x, text], index) => {
      context.fillStyle = phaseColour("evaluation");
      context.fillRect(x, y, 4, PLOT.stripHeight - 6);
      const size = context.measureText(text).width;
      const fitsAfter = x + 12 + size < (shown[index + 1]?.[0] ?? this.width);
      context.fillStyle = dim;
      if (fitsAfter) context.fillText(text, x + 8, y + 7);
      else if (x - 8 - size > usedUntil) context.fillText(text, x - 4 - size, y + 7);
      usedUntil = x + (fitsAfter ? 8 + size : 4);
    });
  }

  // Narrow bars are hard to hit, so a slow one draws the pointer from a little way off.
  barAt({ clientX }, reach = 0) {
    const x = clientX - this.canvas.getBoundingClientRect().left;
    const distanceOf = (bar) => {
      const [left, width] = this.placeOf(bar);
      const distance = Math.max(left - x, x - left - width + 1, 0);
      return distance - (this.prominent.has(bar) && width <= NARROWEST_SLOW_BAR ? reach : 0);
    };
    return this.bars.reduce((best, bar) => (distanceOf(bar) < distanceOf(best) ? bar : best));
  }

  startDrag(event) {
    if (event.button !== 0) return;
    this.dragStart = event;
    this.canvas.setPointerCapture(event.pointerId);
    hideTooltip();
  }

  draggedChoice(event) {
    const isClick = Math.abs(event.clientX - this.dragStart.clientX) < 3;
    const ends = (isClick ? [event] : [this.dragStart, event]).map(
      (each) => this.barAt(each, isClick ? 4 : 0).index,
    );
    return [Math.min(...ends), Math.max(...ends) + 1];
  }

  endDrag(event) {
    if (this.dragStart) this.app.update(event ? { steps: this.draggedChoice(event) } : {});
    this.dragStart = null;
  }

  move(event) {
    if (this.dragStart) return this.paint(this.draggedChoice(event));
    const bar = this.barAt(event, 4);
    const part = ([name, share]) =>
      share >= 0.005 &&
      legendItem(phaseColour(name), `${name} ${formatSeconds(share * bar.meanS)}`);
    const source = `${nameSamples(bar.samples)} in ${nameSteps(...bar.splitFrom)}`;
    showTooltip(
      event,
      element("b", {}, describeBar(bar, this.medianS)),
      ...bar.split.map(part).reverse(),
      element("span.dim", {}, `The split is that of ${source}.`),
    );
  }

  press(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey || event.metaKey || event.ctrlKey) return;
    event.preventDefault();
    const { steps } = this.state;
    const isOne = Array.isArray(steps) && steps[1] - steps[0] === 1;
    const candidates = this.bars.filter(
      (bar) => (!event.shiftKey || bar.slow) && (!isOne || direction * (bar.index - steps[0]) > 0),
    );
    const next = candidates.at(direction > 0 ? 0 : -1);
    if (next) this.app.update({ steps: [next.index, next.index + 1] }, "arrows");
  }
}
