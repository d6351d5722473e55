// What the controls let through, as weights. Every view draws from one of these.

// Without capitals, a pattern ignores case. Null if it is empty or no regular expression.
function compilePattern(text) {
  try {
    return text ? new RegExp(text, /[A-Z]/.test(text) ? "" : "i") : null;
  } catch {
    return null;
  }
}

class Selected {
  constructor(data, state) {
    Object.assign(this, { data, state });
    this.pattern = compilePattern(state.search);
    this.matchedFrames = data.frames.map(
      ({ fn, label }) => this.pattern !== null && (this.matches(fn.name) || this.matches(label)),
    );
    const matchedNodes = this.nodesThrough(this.matchedFrames);
    this.matchedStacks = data.stackNodes.map((node) => matchedNodes[node]);
    const focuses = state.focus && this.pattern !== null;
    this.keptStacks = data.stackFindings.map(
      (bits, stack) =>
        (!focuses || this.matchedStacks[stack]) &&
        (state.finding === null || (bits >>> state.finding) & 1),
    );
    // What comes before is the first run, or as many typical steps as are chosen.
    this.compares = data.compares || state.compare;
    this.beforeScales = data.compares ? [data.beforeScale] : this.scalesOfTypicalSteps();
    this.weighed = new Map();
    this.now = this.weigh(state.metric);
    this.before = this.compares ? this.weigh(state.metric, true) : null;
  }

  // By lane, and zero where there is nothing to compare.
  scalesOfTypicalSteps() {
    const { lanes, steps } = this.data;
    if (!this.compares) return [];
    const scales = steps.series.map(
      ({ typical }, series) => typical && steps.countOf(this.state.steps, series) / typical,
    );
    return lanes.map(({ series }) => scales[series] ?? 0);
  }

  matches(text) {
    return this.pattern !== null && this.pattern.test(text);
  }

  nodesThrough(frames) {
    const { parents, nodeFrames } = this.data;
    const nodes = new Uint8Array(parents.length);
    for (let node = 1; node < nodes.length; node++) {
      nodes[node] = nodes[parents[node]] || frames[nodeFrames[node]];
    }
    return nodes;
  }

  isInChosenSteps({ lane, bar, kind }, isBefore) {
    const { steps } = this.state;
    if (this.compares && (kind === EVALUATION || !this.beforeScales[lane])) return false;
    if (isBefore) return kind === TYPICAL;
    return steps === SLOW_STEPS ? kind === SLOW : bar >= steps[0] && bar < steps[1];
  }

  admits(block, metric, isBefore) {
    const { lane, slice, region, phase, state: cellState } = block;
    const { range, steps, threads, idle } = this.state;
    if (!METRICS[metric].states.includes(cellState)) return false;
    if (cellState === IDLE_HELPER && !idle && !threads) return false;
    if (this.state.region !== null && region !== this.state.region) return false;
    if (this.state.phase !== null && phase !== this.state.phase) return false;
    if (this.data.compares) return (lane === 0) === isBefore;
    if (METRICS[metric].isLive) return !isBefore && (!threads || threads.lanes.has(lane));
    if (range && (slice < range[0] || slice >= range[1])) return false;
    if (steps && !this.isInChosenSteps(block, isBefore)) return false;
    return !threads || threads.lanes.has(lane);
  }

  // The own weight of each stack, node, lane, region and phase, with the total, the part that
  // matches, and the part that samples have `seen`, which waits for a CPU are not.
  weigh(metric, isBefore = false) {
    const key = `${metric} ${isBefore}`;
    if (this.weighed.has(key)) return this.weighed.get(key);
    const { stackNodes, parents, lanes, regions, phases } = this.data;
    const { cells } = this.data.momentAt(metric, this.state.at) ?? this.data;
    const amounts = cells[METRICS[metric].column];
    const lists = [stackNodes, parents, lanes, regions, phases];
    const [byStack, byNode, byLane, byRegion, byPhase] = lists.map(
      ({ length }) => new Float64Array(length),
    );
    const { keptStacks, matchedStacks } = this;
    let seen = 0;
    for (const block of cells.blocks) {
      if (!this.admits(block, metric, isBefore)) continue;
      const scale = isBefore ? this.beforeScales[block.lane] : 1;
      let weight = 0;
      for (let cell = block.first; cell < block.end; cell++) {
        const stack = cells.stacks[cell];
        const amount = keptStacks[stack] * amounts[cell] * scale;
        byStack[stack] += amount;
        weight += amount;
      }
      byLane[block.lane] += weight;
      byRegion[block.region] += weight;
      byPhase[block.phase] += weight;
      seen += block.state === RUNNABLE ? 0 : weight;
    }
    let matched = 0;
    byStack.forEach((weight, stack) => {
      byNode[stackNodes[stack]] += weight;
      matched += matchedStacks[stack] * weight;
    });
    const total = sum(byLane);
    const weights = { byStack, byNode, byLane, byRegion, byPhase, matched, seen, total };
    this.weighed.set(key, weights);
    return weights;
  }

  // Whether two weights differ by more than three standard errors of their sample counts.
  exceedsNoise(before, after) {
    const { runs, beforeScale } = this.data;
    const change = Math.abs(after - before);
    if (!METRICS[this.state.metric].isThreadTime) return change > 0;
    if (this.data.compares) {
      const variance = before * beforeScale * runs[0].periodS + after * runs[1].periodS;
      return change > 3 * Math.sqrt(variance);
    }
    // One step has too few samples to tell their own spread, so both sides' samples are pooled.
    const periodS = runs[0].periodS * (this.now.total / this.now.seen || 1);
    const scale = (this.greatestScale ??= Math.max(...this.beforeScales));
    return change > Math.max(3 * Math.sqrt((before + scale * after) * periodS), 2.5 * periodS);
  }
}
