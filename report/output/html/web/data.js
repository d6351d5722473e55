// Unpacks what report/output/html/ has put into the page. cells.h describes the cells.

const [RUNNING, RUNNABLE, BLOCKED, IDLE_HELPER] = [0, 1, 2, 3];
const [TYPICAL, SLOW, EVALUATION] = [1, 2, 3];

function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

// Times become seconds.
function decodeCells(bytes, blockCount, cellCount) {
  let at = 0;
  const next = () => {
    let number = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[at++];
      number += (byte & 127) * scale;
      if (!(byte & 128)) return number;
    }
  };
  const blocks = [];
  for (let first = 0; blocks.length < blockCount; first = blocks.at(-1).end) {
    const [lane, slice, bar, region] = [next(), next(), next(), next()];
    const [state, kind, phase] = [next(), next(), next()];
    blocks.push({ lane, slice, bar, region, state, kind, phase, first, end: first + next() });
  }
  const stacks = new Uint32Array(cellCount);
  const amounts = new Float64Array(cellCount);
  const walls = new Float64Array(cellCount);
  for (const { first, end } of blocks) {
    for (let cell = first, stack = 0; cell < end; cell++) stacks[cell] = stack += next();
  }
  for (const { first, end, state } of blocks) {
    const metric = Object.values(METRICS).find(({ states }) => states.includes(state));
    const unit = metric.isThreadTime ? 1e-6 : UNITS[metric.unit].scale;
    for (let cell = first; cell < end; cell++) walls[cell] = amounts[cell] = next() * unit;
  }
  for (const { first, end, state } of blocks) {
    for (let cell = first; state === RUNNING && cell < end; cell++) {
      const zigzag = next();
      walls[cell] = Math.max(0, walls[cell] + (zigzag % 2 ? -zigzag - 1 : zigzag) / 2e6);
    }
  }
  return { blocks, stacks, amounts, walls };
}

// As above, from the five numbers that moments.cpp gives for each cell.
function decodeMoment(numbers, state) {
  const count = numbers.length / 5;
  const cells = { blocks: [], stacks: new Uint32Array(count), amounts: new Float64Array(count) };
  for (let cell = 0; cell < count; cell++) {
    const [lane, region, phase, stack, bytes] = numbers.slice(5 * cell, 5 * cell + 5);
    cells.blocks.push({ lane, region, phase, state, first: cell, end: cell + 1 });
    [cells.stacks[cell], cells.amounts[cell]] = [stack, bytes];
  }
  return cells;
}

function frameLabel({ name, file, kind }, line) {
  if (line) return `${name} (${file}:${line})`;
  return kind === "python" ? `${name} (${file})` : name;
}

async function loadData() {
  const [data, bytes] = await Promise.all([unpack("json").json(), unpack("cells").arrayBuffer()]);
  for (const metric of data.metrics) METRICS[metric.id] = metric;
  data.cells = decodeCells(new Uint8Array(bytes), data.blockCount, data.cellCount);
  data.compares = data.runs.length > 1;
  data.sliceCount = data.compares ? 1 : Math.ceil((data.toS - data.fromS) / data.sliceS) || 1;
  data.timeAt = (slice) => Math.min(data.fromS + slice * data.sliceS, data.toS);
  data.frames = data.frames.map(([number, line]) => {
    const fn = data.functions[number];
    return { fn, line, label: frameLabel(fn, line) };
  });
  data.parents = Uint32Array.from(data.nodes.stepsUp, (steps, node) => node - steps);
  data.nodeFrames = Uint32Array.from(data.nodes.frames);
  [data.stackNodes, data.stackModules, data.stackFindings] = [0, 1, 2].map((column) =>
    Uint32Array.from(data.stacks, (stack) => stack[column]),
  );
  for (const source of data.sources) source.lines = new Map(source.lines);
  data.textOf = (fn, line) => data.sources[fn.source]?.lines.get(line)?.trim();
  data.colourOf = (id) => data.styles.find((style) => style.id === id)[isDark() ? "dark" : "light"];
  const has = (state) => data.cells.blocks.some((block) => block.state === state);
  data.hasIdleHelpers = has(IDLE_HELPER);
  data.metrics = data.metrics.filter(
    ({ id, isThreadTime, states }) =>
      isThreadTime || id === data.metric || states.some(has) || data.memory?.[id],
  );
  for (const [id, { moments }] of Object.entries(data.memory ?? {})) {
    for (const moment of moments) moment.cells = decodeMoment(moment.cells, METRICS[id].states[0]);
  }
  // The nearest to that time, or without one the report's own.
  data.momentAt = (metric, timeS) => {
    const { moments, chosenS } = data.memory?.[metric] ?? {};
    const distance = (moment) => Math.abs(moment.timeS - (timeS ?? chosenS));
    return moments?.reduce((best, moment) => (distance(moment) < distance(best) ? moment : best));
  };
  data.steps &&= new StepData(data);
  return data;
}
