// What each process, thread and device did over time, and the range that narrows the other views.

const LANE_HEIGHT = 20;
const MOST_PROCESS_ROWS = 64;
const MOST_THREAD_ROWS = 12;
const LANE_STATES = [
  ["running", "Running"],
  ["runnable", "Waiting for a CPU"],
  ["blocked", "Blocked"],
];

const formatMemory = (mib) => (mib >= 1024 ? `${(mib / 1024).toFixed(1)} GiB` : `${mib} MiB`);

// Keeps the busiest in their order, and returns the rest apart.
function splitBusiest(items, count, workOf) {
  if (items.length <= count + 1) return [items, []];
  const kept = new Set([...items].sort((a, b) => workOf(b) - workOf(a)).slice(0, count));
  return [items.filter((item) => kept.has(item)), items.filter((item) => !kept.has(item))];
}

// A row draws `drawn` lanes, selects `lanes`, and may have a `process`, a `device` or a `plot`.
function timelineRows(data) {
  const work = new Float64Array(data.lanes.length);
  for (const { lane, state, first, end } of data.cells.blocks) {
    for (let cell = first; state === RUNNING && cell < end; cell++)
      work[lane] += data.cells.amounts[cell];
  }
  const groups = data.processes.map((process) => ({ process, lanes: [] }));
  data.lanes.forEach(({ process }, lane) => groups[process].lanes.push(lane));
  const workOf = ({ lanes }) => sum(lanes.map((lane) => work[lane]));
  const [shown, minor] = splitBusiest(groups, MOST_PROCESS_ROWS, workOf);
  const threadsEach = Math.min(4, Math.floor(MOST_THREAD_ROWS / shown.length) - 1);

  const rows = data.devices.map((device) => ({ name: device.name, device }));
  const addLanes = (name, lanes, isThread) =>
    lanes.length && rows.push({ name, lanes, drawn: lanes, isThread });
  for (const { process, lanes } of shown) {
    const main = lanes.filter((lane) => data.lanes[lane].main);
    // With many processes, each is one row: its main thread under its memory.
    const drawn = threadsEach > 0 ? [] : main.length ? main : lanes;
    rows.push({ name: process.name, lanes, drawn, process });
    rows.push(...stepRowsOf(data, lanes));
    if (drawn.length) continue;
    const others = lanes.filter((lane) => !main.includes(lane));
    const [busy, rest] = splitBusiest(others, threadsEach - 1, (lane) => work[lane]);
    for (const lane of [...main, ...busy]) addLanes(data.lanes[lane].name, [lane], true);
    addLanes(`${rest.length} more threads`, rest, true);
  }
  addLanes(
    `${minor.length} more processes`,
    minor.flatMap((group) => group.lanes),
    false,
  );
  return rows;
}

class Timeline {
  constructor(app, data) {
    Object.assign(this, { app, data, tracks: byId("tracks"), rows: timelineRows(data) });
    this.span = data.toS - data.fromS || 1;
    const legend = [...LANE_STATES, ["memory", "RSS"]];
    if (data.devices.length) legend.push(["busy", "GPU busy"]);
    byId("timeline-legend").append(...legend.map(([id, text]) => legendItem(`var(--${id})`, text)));
    this.matchLegend = legendItem("var(--match)", "Matches");
    byId("timeline-legend").prepend(this.matchLegend);
    for (const row of this.rows) row.label = this.labelFor(row);
    byId("lane-names").append(element("div"), ...this.rows.map((row) => row.label));
    this.tracks.onpointerdown = (event) => this.startDrag(event);
    this.tracks.onpointermove = (event) => this.move(event);
    this.tracks.onpointerup = (event) => this.endDrag(event);
    this.tracks.onpointercancel = () => this.endDrag(null);
    this.tracks.onpointerleave = hideTooltip;
    byId("from").onchange = byId("to").onchange = () =>
      app.update({ range: this.rangeOf(byId("from").valueAsNumber, byId("to").valueAsNumber) });
  }

  labelFor({ name, lanes, device, plot, isThread }) {
    if (plot) return element("div.clip.thread", {}, name);
    if (device) return element("div.clip", { title: device.uuid }, name);
    const threads = { name, lanes: new Set(lanes) };
    const onclick = ({ target }) =>
      this.app.update({ threads: target.ariaPressed === "true" ? null : threads });
    return element(isThread ? "button.clip.thread" : "button.clip", { title: name, onclick }, name);
  }

  // Whole slices between two times; null for all of them.
  rangeOf(oneS, otherS) {
    const { fromS, toS, sliceS, sliceCount } = this.data;
    const edges = [oneS, otherS].map((time) =>
      time >= toS ? sliceCount : Math.round((time - fromS) / sliceS),
    );
    const first = clamp(Math.min(...edges), 0, sliceCount - 1);
    const end = clamp(Math.max(...edges), first + 1, sliceCount);
    return end - first < sliceCount ? [first, end] : null;
  }

  show(selected) {
    const { range, steps, threads, search, finding } = selected.state;
    const key = `${search} ${finding}`;
    if (this.summedFor !== key) this.sumLanes(selected);
    this.summedFor = key;
    this.matchLegend.hidden = !selected.pattern && finding === null;
    for (const { label, lanes } of this.rows) {
      if (lanes) label.ariaPressed = lanes.every((lane) => threads?.lanes.has(lane));
    }
    const { data } = this;
    this.showSpan(Array.isArray(steps) ? data.steps.spanOf(steps) : range?.map(data.timeAt));
    this.paint();
  }

  // For each row and slice: the wall time in each state, and in the stacks that are looked for.
  sumLanes({ matchedStacks, keptStacks, state }) {
    const { cells, sliceCount } = this.data;
    const marked = state.finding === null ? matchedStacks : keptStacks;
    const rowOf = [];
    for (const row of this.rows) {
      row.sums = [0, 1, 2, 3].map(() => new Float64Array(sliceCount));
      for (const lane of row.drawn ?? []) rowOf[lane] = row;
    }
    for (const { lane, slice, state: cellState, first, end } of cells.blocks) {
      if (!rowOf[lane] || !METRICS.wall.states.includes(cellState)) continue;
      const { sums } = rowOf[lane];
      for (let cell = first; cell < end; cell++) {
        sums[Math.min(cellState, BLOCKED)][slice] += cells.walls[cell];
        sums[3][slice] += marked[cells.stacks[cell]] * cells.walls[cell];
      }
    }
    for (const row of this.rows) this.spreadWaitsForCpu(row);
  }

  // They are recorded in lumps after the fact, so what overfills a slice belongs to earlier ones.
  spreadWaitsForCpu({ sums, drawn = [] }) {
    const { sliceS, sliceCount } = this.data;
    for (let slice = sliceCount - 1; slice > 0; slice--) {
      const total = sums[RUNNING][slice] + sums[RUNNABLE][slice] + sums[BLOCKED][slice];
      const moved = clamp(total - drawn.length * sliceS, 0, sums[RUNNABLE][slice]);
      sums[RUNNABLE][slice] -= moved;
      sums[RUNNABLE][slice - 1] += moved;
    }
  }

  showSpan(times) {
    const { fromS, toS } = this.data;
    const [from, to] = (times ?? [fromS, toS]).map((time) => clamp(time, fromS, toS));
    const brush = byId("brush");
    brush.hidden = !times;
    brush.style.left = `${(100 * (from - this.data.fromS)) / this.span}%`;
    brush.style.width = `${(100 * (to - from)) / this.span}%`;
    byId("from").value = Number(from.toFixed(3));
    byId("to").value = Number(to.toFixed(3));
  }

  paint() {
    const width = this.tracks.clientWidth;
    const context = prepareCanvas(
      byId("timeline-canvas"),
      width,
      (this.rows.length + 1) * LANE_HEIGHT,
    );
    const xOf = (time) => Math.round((width * (time - this.data.fromS)) / this.span);
    this.paintAxis(context, xOf, width);
    for (const row of this.rows) {
      context.translate(0, LANE_HEIGHT);
      if (row.device) this.paintDevice(context, xOf, row.device);
      if (row.plot) paintStepRow(context, xOf, this.data, row);
      if (row.drawn?.length) this.paintStates(context, xOf, row);
      if (row.process?.memory.length) this.paintMemory(context, xOf, row);
    }
  }

  paintAxis(context, xOf, width) {
    const step = roundUp((90 * this.span) / Math.max(width, 90));
    context.fillStyle = themeColour("dim");
    for (let tick = Math.ceil(this.data.fromS / step); tick * step < this.data.toS; tick++) {
      const [x, text] = [xOf(tick * step), formatMoment(tick * step)];
      context.fillRect(x, 4, 1, LANE_HEIGHT - 7);
      if (x + 4 + context.measureText(text).width < width) context.fillText(text, x + 4, 10);
    }
  }

  paintBar(context, left, right, fromShare, share) {
    const height = LANE_HEIGHT - 3;
    context.fillRect(left, height * (1 - fromShare - share), right - left, height * share);
  }

  paintDevice(context, xOf, { binS, percents }) {
    context.fillStyle = themeColour("page");
    this.paintBar(context, 0, xOf(this.data.toS), 0, 1);
    context.fillStyle = themeColour("busy");
    percents.forEach((percent, bin) => {
      this.paintBar(context, xOf(bin * binS), xOf((bin + 1) * binS), 0, Math.min(percent / 100, 1));
    });
  }

  paintStates(context, xOf, { sums }) {
    const { timeAt, sliceCount } = this.data;
    const colours = [...LANE_STATES.map(([id]) => id), "match"].map(themeColour);
    for (let slice = 0; slice < sliceCount; slice++) {
      const [from, to] = [timeAt(slice), timeAt(slice + 1)];
      const times = sums.map((bySlice) => bySlice[slice]);
      // Samples fall on either side of a slice's edge, so a nearly full one is drawn full.
      const whole = Math.max(sum(times.slice(0, 3)), 0.7 * (to - from));
      times.forEach((time, index) => {
        context.fillStyle = colours[index];
        const below = index < 3 ? sum(times.slice(0, index)) : 0;
        if (time) this.paintBar(context, xOf(from), xOf(to), below / whole, time / whole);
      });
    }
  }

  paintMemory(context, xOf, { process: { memory, peakMiB }, drawn }) {
    const bottom = LANE_HEIGHT - 3;
    context.strokeStyle = context.fillStyle = themeColour("memory");
    context.beginPath();
    for (const [ms, mib] of memory)
      context.lineTo(xOf(ms / 1e3), bottom - ((bottom - 1) * mib) / (peakMiB || 1));
    context.stroke();
    if (drawn.length) return;
    const [left, right] = [memory[0], memory.at(-1)].map(([ms]) => xOf(ms / 1e3));
    context.lineTo(right, bottom);
    context.lineTo(left, bottom);
    context.globalAlpha = 0.14;
    context.fill();
    context.globalAlpha = 1;
    const text = `peak ${formatMemory(peakMiB)}`;
    const textWidth = context.measureText(text).width + 4;
    context.fillText(text, right - left > textWidth ? right - textWidth : right + 4, 10);
  }

  timeOf(event) {
    const { left, width } = this.tracks.getBoundingClientRect();
    return this.data.fromS + this.span * clamp((event.clientX - left) / width, 0, 1);
  }

  startDrag(event) {
    if (event.button !== 0) return;
    this.dragStart = event;
    this.tracks.setPointerCapture(event.pointerId);
    hideTooltip();
  }

  rowAt({ clientY }) {
    const y = clientY - this.tracks.getBoundingClientRect().top;
    return this.rows[Math.floor(y / LANE_HEIGHT) - 1];
  }

  // A click without a drag means the step that it is on, or else the whole run.
  draggedSpan(event) {
    if (Math.abs(event.clientX - this.dragStart.clientX) >= 3)
      return { range: this.rangeOf(this.timeOf(this.dragStart), this.timeOf(event)) };
    const { plot } = this.rowAt(event) ?? {};
    const bar = plot && barAtTime(plot, this.timeOf(event));
    if (!bar) return { range: null };
    return { steps: [bar.index, bar.index + 1], rank: this.data.steps.plots.indexOf(plot) };
  }

  endDrag(event) {
    if (this.dragStart) this.app.update(event ? this.draggedSpan(event) : {});
    this.dragStart = null;
  }

  move(event) {
    if (this.dragStart) return this.showSpan(this.draggedSpan(event).range?.map(this.data.timeAt));
    const row = this.rowAt(event);
    if (!row) return hideTooltip();
    const time = this.timeOf(event);
    const { fromS, sliceS, sliceCount } = this.data;
    const slice = Math.min(Math.floor((time - fromS) / sliceS), sliceCount - 1);
    const times = LANE_STATES.map((_, index) => row.sums[index][slice]);
    const memory = row.process?.memory.findLast(([ms]) => ms <= 1e3 * time);
    showTooltip(
      event,
      element("b", {}, `${row.name} at ${formatMoment(time)}`),
      ...times.map((part, i) => part && `${LANE_STATES[i][1]} ${formatPercent(part, sum(times))}`),
      memory && `RSS ${formatMemory(memory[1])}`,
      ...(row.plot ? describeStepRow(this.data, row, time, slice) : []),
      row.device && `Busy ${row.device.percents[Math.floor(time / row.device.binS)] ?? 0}%`,
    );
  }
}
