// A rank's steps and phases on the timeline.

// With more ranks, each has one row for both.
const MOST_RANKS_IN_TWO_ROWS = 4;
const STEP_BAND_HEIGHT = 5;

// Those that go under a process with these lanes. A row has a `plot`, and shows either or both.
function stepRowsOf(data, lanes) {
  const plot = data.steps?.plots.find(({ lane }) => lanes.includes(lane));
  if (!plot) return [];
  if (data.steps.plots.length > MOST_RANKS_IN_TWO_ROWS)
    return [{ name: "Steps and phases", plot, showsSteps: true, showsPhases: true }];
  return [
    { name: "Steps", plot, showsSteps: true },
    { name: "Phases", plot, showsPhases: true },
  ];
}

// A sample stands for the time before it, so what overfills a slice goes to earlier ones, in order.
function spillBackwards(bySlice, sliceS) {
  const waiting = [];
  for (const times of [...bySlice].reverse()) {
    if (sum(times)) waiting.push(times.slice());
    times.fill(0);
    for (let room = sliceS; waiting.length; waiting.shift()) {
      const [next] = waiting;
      const share = room < sum(next) ? room / sum(next) : 1;
      room = Math.max(room - sum(next), 0);
      next.forEach((time, phase) => {
        times[phase] += share * time;
        next[phase] -= share * time;
      });
      if (share < 1) break;
    }
  }
}

// For each slice, the lead thread's wall time in each phase.
function phasesBySlice({ cells, phases, sliceCount, sliceS }, plot) {
  if (plot.bySlice) return plot.bySlice;
  plot.bySlice = Array.from({ length: sliceCount }, () => new Float64Array(phases.length));
  for (const { lane, slice, state, phase, first, end } of cells.blocks) {
    if (lane !== plot.lane || !METRICS.wall.states.includes(state)) continue;
    const times = plot.bySlice[Math.min(slice, sliceCount - 1)];
    for (let cell = first; cell < end; cell++) times[phase] += cells.walls[cell];
  }
  spillBackwards(plot.bySlice, sliceS);
  return plot.bySlice;
}

function paintPhases(context, xOf, data, plot, top) {
  const order = stackingOrder(data.phases);
  const bottom = LANE_HEIGHT - 3;
  phasesBySlice(data, plot).forEach((times, slice) => {
    const [from, to] = [data.timeAt(slice), data.timeAt(slice + 1)];
    const whole = Math.max(sum(times), 0.7 * (to - from));
    let y = bottom;
    for (const phase of order.filter((each) => times[each])) {
      const height = ((bottom - top) * times[phase]) / whole;
      context.fillStyle = phaseColour(data.phases[phase]);
      context.fillRect(xOf(from), (y -= height), xOf(to) - xOf(from), height);
    }
  });
}

// Where steps are too narrow to tell apart, each block holds a round number of them.
function paintSteps(context, xOf, plot, height) {
  const bars = plot.bars.filter((bar) => bar.count);
  const [dim, card, slow, text] = ["dim", "card", "more", "text"].map(themeColour);
  const [left, right] = [xOf(bars[0].fromS), xOf(bars.at(-1).toS)];
  context.fillStyle = dim;
  context.globalAlpha = 0.28;
  context.fillRect(left, 0, Math.max(right - left, 1), height);
  context.fillStyle = slow;
  for (const { fromS, toS, evaluationS, isSlow } of bars.filter((bar) => bar.slow)) {
    const width = xOf(toS - evaluationS) - xOf(fromS);
    context.globalAlpha = isSlow ? 0.7 : 0.25;
    context.fillRect(xOf(fromS), 0, Math.max(width, isSlow ? 1 : 0), height);
  }
  context.globalAlpha = 1;

  const room = context.measureText(formatCount(bars.at(-1).last)).width + 8;
  const stepWidth = (right - left) / sum(bars.map((bar) => bar.count));
  const apart = Math.max(1, roundUp((1.5 * room) / Math.max(stepWidth, 1e-9)));
  const starts = bars.filter((bar, index) => index === 0 || bar.first % apart === 0);
  starts.forEach(({ first, fromS }, index) => {
    const [x, end] = [xOf(fromS), index + 1 < starts.length ? xOf(starts[index + 1].fromS) : right];
    const label = formatCount(first);
    context.fillStyle = card;
    context.fillRect(x, 0, index ? 1 : 0, height);
    context.fillStyle = text;
    if (height > STEP_BAND_HEIGHT && x + 5 + context.measureText(label).width < end)
      context.fillText(label, x + 4, height / 2 + 1);
  });
}

function paintStepRow(context, xOf, data, { plot, showsSteps, showsPhases }) {
  if (showsSteps) paintSteps(context, xOf, plot, showsPhases ? STEP_BAND_HEIGHT : LANE_HEIGHT - 3);
  if (showsPhases) paintPhases(context, xOf, data, plot, showsSteps ? STEP_BAND_HEIGHT + 1 : 0);
}

const barAtTime = (plot, time) =>
  plot.bars.find(({ count, fromS, toS }) => count && time >= fromS && time < toS);

// The lines of a tooltip.
function describeStepRow(data, { plot }, time, slice) {
  const bar = barAtTime(plot, time);
  const times = phasesBySlice(data, plot)[slice];
  const share = (phase) => {
    const name = data.phases[phase];
    return legendItem(phaseColour(name), `${name} ${formatPercent(times[phase], sum(times))}`);
  };
  return [
    bar && describeBar(bar, data.steps.series[plot.series].medianS),
    ...stackingOrder(data.phases)
      .filter((phase) => times[phase])
      .map(share)
      .reverse(),
  ];
}
