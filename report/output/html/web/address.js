// Keeps the view in the URL's fragment, so that it survives a reload and can be sent along with
// the file. Only what differs from the opening view is written.

// A field turns a part of the state into text and back. For text that fits nothing in this page,
// `read` gives undefined, and the field keeps its opening value.
const flagField = {
  write: Number,
  read: (text) => (/^[01]$/.test(text) ? text === "1" : undefined),
};
const oneOf = (values) => ({ write: String, read: (text) => values.find((v) => v === text) });
// The state holds the index. Namesakes are told apart by it.
function indexIn(names) {
  const textOf = (index) =>
    names.indexOf(names[index]) === index ? names[index] : `${names[index]}~${index}`;
  return { write: textOf, read: (text) => [...names.keys()].find((at) => textOf(at) === text) };
}

function threadsField({ data, timeline }) {
  const write = ({ lanes }) => [...lanes].join("-");
  const read = (text) => {
    const lanes = new Set(text.split("-").map(Number));
    if (!timeline || !/^\d+(-\d+)*$/.test(text) || [...lanes].some((lane) => !data.lanes[lane]))
      return undefined;
    const name =
      timeline.rows.find((row) => row.lanes?.join("-") === text)?.name ??
      (lanes.size === 1 ? data.lanes[Number(text.split("-")[0])].name : `${lanes.size} threads`);
    return { name, lanes };
  };
  return { write, read };
}

function orderField() {
  const write = ({ column, sign }) => `${column}-${sign > 0 ? "up" : "down"}`;
  const read = (text) => {
    const [, column, way] = text.match(/^(\d\d?)-(up|down)$/) ?? [];
    return way && { column: Number(column), sign: way === "up" ? 1 : -1 };
  };
  return { write, read };
}

function sourceField({ sources }) {
  const files = indexIn(sources.map(({ name }) => name));
  const read = (text) => {
    const [, name, line] = text.match(/^(.*):(\d*)$/s) ?? [];
    const file = files.read(name);
    return file === undefined ? undefined : { file, line: Number(line) || null };
  };
  return { write: ({ file, line }) => `${files.write(file)}:${line ?? ""}`, read };
}

class Address {
  constructor(app) {
    const { data } = app;
    Object.assign(this, { app, data });
    this.fields = {
      metric: oneOf(data.metrics.map(({ id }) => id)),
      at: { write: String, read: (text) => (/^\d+\.?\d*$/.test(text) ? Number(text) : undefined) },
      compare: flagField,
      rank: indexIn(data.steps?.plots.map(({ name }) => name) ?? []),
      phase: indexIn(data.phases),
      region: indexIn(data.regions),
      finding: indexIn(data.overview?.findings.map(({ id }) => id) ?? []),
      threads: threadsField(app),
      search: { write: String, read: String },
      focus: flagField,
      pythonOnly: flagField,
      idle: flagField,
      invert: flagField,
      lines: oneOf(["users", "all", "none"]),
      widths: oneOf(["after", "before"]),
      table: oneOf(app.tables.tables.map(({ title }) => title)),
      order: orderField(),
      source: sourceField(data),
      zoom: { write: (path) => path.join("\n"), read: (text) => (text ? text.split("\n") : []) },
    };
    // In a notebook, the frame has no address, and the history is the notebook's.
    this.isOwn = window.top === window;
    addEventListener("popstate", () => {
      this.lastCause = null;
      app.restore(this.read());
    });
  }

  // Steps as --steps takes them, or seconds.
  writeSpan({ steps, range }) {
    if (steps === SLOW_STEPS) return ["steps", steps];
    if (steps) return ["steps", this.data.steps.stepsOf(steps).join(":")];
    const times = range?.map((slice) => Number(this.data.timeAt(slice).toFixed(6)));
    return ["time", times?.join(":") ?? "all"];
  }

  readSpan(parameters) {
    const { data, timeline } = this.app;
    const [steps, time] = ["steps", "time"].map((key) => parameters.get(key) ?? "");
    const [, first, last = first] = steps.match(/^(\d*)(?::(\d*))?$/) ?? [];
    const choice =
      steps === SLOW_STEPS
        ? data.steps?.series.some(({ slow }) => slow) && SLOW_STEPS
        : (first || last) && data.steps?.choiceOf(Number(first), last ? Number(last) : Infinity);
    if (choice) return { steps: choice, range: null };
    if (time === "all") return { steps: null, range: null };
    const [, fromS, toS] = time.match(/^(\d+\.?\d*):(\d+\.?\d*)$/)?.map(Number) ?? [];
    const overlaps = timeline && fromS < toS && fromS < data.toS && toS > data.fromS;
    return overlaps ? { steps: null, range: timeline.rangeOf(fromS, toS) } : {};
  }

  read() {
    const parameters = new URLSearchParams(location.hash.slice(1));
    const state = { ...this.app.opening, ...this.readSpan(parameters) };
    for (const [key, { read }] of Object.entries(this.fields)) {
      if (parameters.has(key)) state[key] = read(parameters.get(key)) ?? state[key];
    }
    return state;
  }

  // Changes in a row with one `cause`, such as typing, are one entry in the history. So is a change
  // that only follows from the last.
  write(state, cause, follows = false) {
    const { opening } = this.app;
    const pairs = Object.entries(this.fields)
      .filter(([key]) => state[key] !== null && !isSame(state[key], opening[key]))
      .map(([key, { write }]) => [key, write(state[key])]);
    if (!isSame(this.writeSpan(state), this.writeSpan(opening)))
      pairs.unshift(this.writeSpan(state));
    const fragment = String(new URLSearchParams(pairs)).replaceAll("%3A", ":");
    if (!this.isOwn || fragment === location.hash.slice(1)) return;
    const url = location.href.split("#")[0] + (fragment && `#${fragment}`);
    const replaces = follows || (cause && cause === this.lastCause);
    this.lastCause = cause;
    try {
      history[replaces ? "replaceState" : "pushState"](null, "", url);
    } catch {
      // A sandbox or a limit on the rate may forbid it, and the view is no worse for that.
    }
  }
}
