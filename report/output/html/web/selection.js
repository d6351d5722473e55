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
    this.weighed = new Map();
    this.now = this.weigh(state.metric);
    this.before = data.compares ? this.weigh(state.metric, true) : null;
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

  admits({ lane, slice, region, state: cellState }, metric, isBefore) {
    const { range, threads, idle } = this.state;
    if (!METRICS[metric].states.includes(cellState)) return false;
    if (cellState === IDLE_HELPER && !idle && !threads) return false;
    if (this.state.region !== null && region !== this.state.region) return false;
    if (this.data.compares) return (lane === 0) === isBefore;
    if (range && (slice < range[0] || slice >= range[1])) return false;
    return !threads || threads.lanes.has(lane);
  }

  // The own weight of each stack, node, lane and region, with the total and the part that matches.
  weigh(metric, isBefore = false) {
    const key = `${metric} ${isBefore}`;
    if (this.weighed.has(key)) return this.weighed.get(key);
    const { cells, stackNodes, parents, lanes, regions, beforeScale } = this.data;
    const amounts = cells[METRICS[metric].column];
    const scale = isBefore ? beforeScale : 1;
    const [byStack, byNode, byLane, byRegion] = [stackNodes, parents, lanes, regions].map(
      ({ length }) => new Float64Array(length),
    );
    const { keptStacks, matchedStacks } = this;
    for (const block of cells.blocks) {
      if (!this.admits(block, metric, isBefore)) continue;
      let weight = 0;
      for (let cell = block.first; cell < block.end; cell++) {
        const stack = cells.stacks[cell];
        const amount = keptStacks[stack] * amounts[cell] * scale;
        byStack[stack] += amount;
        weight += amount;
      }
      byLane[block.lane] += weight;
      byRegion[block.region] += weight;
    }
    let matched = 0;
    byStack.forEach((weight, stack) => {
      byNode[stackNodes[stack]] += weight;
      matched += matchedStacks[stack] * weight;
    });
    const weights = { byStack, byNode, byLane, byRegion, matched, total: sum(byLane) };
    this.weighed.set(key, weights);
    return weights;
  }

  // Whether two weights differ by more than three standard errors of their sample counts.
  exceedsNoise(before, after) {
    const { runs, beforeScale } = this.data;
    const variance = before * beforeScale * runs[0].periodS + after * runs[1].periodS;
    const { isThreadTime } = METRICS[this.state.metric];
    return Math.abs(after - before) > (isThreadTime ? 3 * Math.sqrt(variance) : 0);
  }
}
