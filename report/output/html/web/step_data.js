// The job's steps, in bars of one or more. step_bars.h describes them.
//
// A choice of steps is the first bar and the one after the last, or SLOW_STEPS.

const SLOW_STEPS = "slow";
// A bar with fewer samples is split as its neighbourhood is, or it would show only chance.
const LEAST_SPLIT_SAMPLES = 40;
const LEFT_OUT = "left out by filters";

// In the order in which they are stacked. Red is kept for slow steps.
const PHASE_COLOURS = new Map([
  ["data loading", "#f0a63a"],
  ["copying to device", "#c9c23c"],
  ["forward", "#62a8f0"],
  ["backward", "#3463c4"],
  ["communication", "#dd7fc0"],
  ["optimizer", "#45b582"],
  ["logging", "#9cc95c"],
  ["checkpointing", "#b5713f"],
  ["compiling", "#2aa7b3"],
  ["evaluation", "#9b7be0"],
  ["import", "#bfae8e"],
  ["shutdown", "#77808f"],
  ["other", "#a3abb8"],
]);
const phaseColour = (name) => PHASE_COLOURS.get(name) ?? "#8b93a155";

// The phases' numbers, in that order.
function stackingOrder(names) {
  const places = [...PHASE_COLOURS.keys()];
  const placeOf = (phase) => (places.indexOf(names[phase]) + 1 || Infinity) - 1;
  return [...names.keys()].sort((a, b) => Math.sign(placeOf(a) - placeOf(b)) || 0);
}

function nameSteps(first, last) {
  if (first === last) return `step ${formatCount(first)}`;
  return `steps ${formatCount(first)} to ${formatCount(last)}`;
}

const nameSamples = (count) => `about ${formatCount(count)} sample${count === 1 ? "" : "s"}`;

class StepData {
  constructor(data) {
    const { keys, edges, firstSteady, series, plots } = data.steps;
    Object.assign(this, { data, edges, firstSteady, series, plots, barCount: edges.length - 1 });
    const barOf = new Map(keys.map((key, bar) => [key, bar]));
    for (const block of data.cells.blocks) block.bar = barOf.get(block.bar) ?? -1;
    for (const plot of plots) this.unpackBars(plot);
    this.steady = this.choiceOf(firstSteady, Infinity);
  }

  unpackBars(plot) {
    let toS = plot.startS;
    plot.bars = plot.bars.map(([length, count, slow, wall, longest, evaluation, exact], index) => ({
      index,
      first: this.edges[index],
      last: this.edges[index + 1] - 1,
      fromS: toS,
      toS: (toS += length / 1e6),
      count,
      slow,
      isSlow: slow > 0 && slow === count,
      warmsUp: this.edges[index] < this.firstSteady,
      isExact: exact === 1,
      wallS: wall / 1e6,
      meanS: wall / 1e6 / (count || 1),
      longestS: (longest || wall) / 1e6,
      evaluationS: evaluation / 1e6,
    }));
  }

  // The bars that hold these steps; null if none does.
  choiceOf(first, last) {
    const from = this.edges.findLastIndex((edge) => edge <= Math.max(first, this.edges[0]));
    const end = Math.min(this.edges.findLastIndex((edge) => edge <= last) + 1, this.barCount);
    return from >= 0 && from < end ? [from, end] : null;
  }

  // The first and the last step, as --steps takes them.
  stepsOf([from, end]) {
    return [this.edges[from], this.edges[end] - 1];
  }

  // In seconds, from when the first rank begins them until the last one is done.
  spanOf(choice) {
    const bars = this.plots
      .flatMap((plot) => plot.bars.slice(...choice))
      .filter((bar) => bar.count);
    if (!bars.length) return null;
    const widen = ([fromS, toS], bar) => [Math.min(fromS, bar.fromS), Math.max(toS, bar.toS)];
    return bars.reduce(widen, [Infinity, 0]);
  }

  nameOf(choice) {
    return choice === SLOW_STEPS ? "slow steps" : nameSteps(...this.stepsOf(choice));
  }

  // How many of a process's steps are chosen.
  countOf(choice, series) {
    const { first, end, slow } = this.series[series];
    if (choice === SLOW_STEPS) return slow;
    const plot = this.plots.find((each) => each.series === series);
    if (plot) return sum(plot.bars.slice(...choice).map((bar) => bar.count));
    const [from, to] = choice.map((bar) => clamp(this.edges[bar], first, end));
    return to - from;
  }

  // Gives each bar its `split`: pairs of a phase's name and its share, from the samples in the
  // bars `splitFrom`, of which there are about `samples`.
  splitByPhase(plot) {
    if (plot.phases) return;
    const { cells, phases, runs } = this.data;
    const own = plot.bars.map(() => new Float64Array(phases.length));
    // Waits for a CPU go with other samples, and are none themselves.
    const seen = new Float64Array(own.length);
    for (const { lane, bar, state, kind, phase, first, end } of cells.blocks) {
      if (lane !== plot.lane || !own[bar] || !METRICS.wall.states.includes(state)) continue;
      if (kind === EVALUATION && plot.bars[bar].evaluationS) continue;
      const seconds = sum(cells.walls.subarray(first, end));
      own[bar][phase] += seconds;
      seen[bar] += state === RUNNABLE ? 0 : seconds;
    }
    const totals = own.map(sum);
    const usual = plot.bars.filter((bar) => bar.count && !bar.isSlow && !bar.warmsUp);
    const groups = new Map(plot.bars.map((bar) => [bar, [bar]]));
    usual.forEach((bar, at) => {
      let [from, end, seconds] = [at, at + 1, seen[bar.index]];
      while (seconds < LEAST_SPLIT_SAMPLES * runs[0].periodS && end - from < usual.length) {
        if (from > 0) seconds += seen[usual[--from].index];
        if (end < usual.length) seconds += seen[usual[end++].index];
      }
      groups.set(bar, usual.slice(from, end));
    });

    const order = stackingOrder(phases);
    for (const [bar, group] of groups) {
      const sampledS = sum(group.map(({ index }) => totals[index]));
      const wholeS = Math.max(sampledS, plot.isFiltered ? sum(group.map((b) => b.wallS)) : 0);
      bar.split = order
        .map((phase) => [phases[phase], sum(group.map(({ index }) => own[index][phase])) / wholeS])
        .filter(([, share]) => share > 0);
      if (wholeS > sampledS) bar.split.push([LEFT_OUT, 1 - sampledS / wholeS]);
      if (!wholeS) bar.split.push(["not sampled", 1]);
      bar.splitFrom = [group[0].first, group.at(-1).last];
      bar.samples = Math.round(sum(group.map(({ index }) => seen[index])) / runs[0].periodS);
    }
    plot.phases = order.filter((phase) => own.some((times) => times[phase]));
  }
}
