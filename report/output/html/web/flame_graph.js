// Draws the flame graph, and handles the pointer and the keys on it.

const ROW_HEIGHT = 19;
const NARROWEST_BOX = 0.4;

// Namespaces go first, down to the last two parts, and then the end.
function fitName(fullName, room, measure) {
  const parts = fullName
    .replace(/^aten::/, (prefix) => (measure(fullName) > room ? "" : prefix))
    .split("::");
  while (parts.length > 2 && measure(parts.join("::")) > room) parts.shift();
  const name = parts.join("::");
  if (measure(name) <= room) return name;
  let length = Math.floor((name.length * room) / measure(name));
  while (length > 0 && measure(`${name.slice(0, length)}…`) > room) length--;
  return length >= 3 ? `${name.slice(0, length)}…` : "";
}

class FlameGraph {
  constructor(app) {
    this.app = app;
    this.canvas = byId("flame");
    this.scroller = byId("flame-scroller");
    this.trees = new Map();
    this.zoomPath = [];
    this.cursorPath = [];
    this.scroller.onscroll = () => this.paint();
    this.canvas.onmousemove = (event) => this.hover(event);
    this.canvas.onmouseleave = hideTooltip;
    this.canvas.onclick = (event) => this.choose(this.boxAt(event));
    this.canvas.onkeydown = (event) => this.press(event);
    byId("reset-zoom").onclick = () => this.reset();
  }

  show(selected) {
    const { pythonOnly, lines, zoom } = selected.state;
    const key = `${pythonOnly} ${lines}`;
    if (!this.trees.has(key)) this.trees.set(key, new MergedTree(selected.data, selected.state));
    if (zoom !== this.zoomPath) this.zoomPath = this.cursorPath = zoom;
    this.selected = selected;
    this.boxes = new FlameTree(this.trees.get(key), selected);
    this.matches = null;
    this.showLegend();
    this.layOut();
  }

  showLegend() {
    const { data, compares } = this.selected;
    const present = new Set(data.functions.map((fn) => fn.style));
    const entries = compares
      ? [
          ["var(--more)", "More"],
          ["var(--less)", "Less"],
          [data.colourOf("other"), "Within noise"],
        ]
      : data.styles.filter(({ id }) => present.has(id)).map((s) => [data.colourOf(s.id), s.legend]);
    byId("flame-legend").replaceChildren(...entries.map((entry) => legendItem(...entry)));
  }

  // Finds the boxes that are wide enough, row by row.
  layOut() {
    this.zoomed = this.boxes.follow(this.zoomPath);
    this.cursor = this.boxes.follow(this.cursorPath);
    this.width = this.scroller.clientWidth;
    this.scale = this.width / (this.zoomed.width || 1);
    this.rows = [];
    for (let box = this.zoomed; box; box = box.parent) this.rows[box.depth] = [box];
    for (let row = [this.zoomed]; ; this.rows.push(row)) {
      row = row
        .flatMap((box) => this.boxes.childrenOf(box))
        .filter((box) => box.width * this.scale >= NARROWEST_BOX);
      if (!row.length) break;
    }
    byId("flame-space").style.height = `${Math.max(this.rows.length, 8) * ROW_HEIGHT}px`;
    byId("reset-zoom").hidden = !this.zoomed.parent;
    this.paint();
  }

  placeOf(box) {
    if (box.depth <= this.zoomed.depth) return [0, this.width];
    return [(box.start - this.zoomed.start) * this.scale, box.width * this.scale];
  }

  isMatch(box) {
    return box.item.frames.some((frame) => this.selected.matchedFrames[frame]);
  }

  paint() {
    const { data, pattern, state } = this.selected;
    this.canvas.style.height = "0";
    const height = this.scroller.clientHeight;
    const context = prepareCanvas(this.canvas, this.width, height);
    const colours = Object.fromEntries([
      ...data.styles.map(({ id }) => [id, data.colourOf(id)]),
      ...["text", "match", "more", "less"].map((name) => [name, themeColour(name)]),
    ]);
    const top = this.scroller.scrollTop;
    context.translate(0, -top);
    const first = Math.floor(top / ROW_HEIGHT);
    for (const box of this.rows.slice(first, first + height / ROW_HEIGHT + 2).flat()) {
      const isMatch = this.isMatch(box);
      const isFaded = box.depth < this.zoomed.depth || (pattern && !state.focus && !isMatch);
      this.paintBox(context, box, colours, isMatch, isFaded);
    }
    if (this.cursor.parent && this.rows[this.cursor.depth]?.includes(this.cursor)) {
      const [x, width] = this.placeOf(this.cursor);
      context.globalAlpha = 1;
      context.strokeStyle = colours.text;
      context.strokeRect(x + 0.5, this.cursor.depth * ROW_HEIGHT + 0.5, width - 2, ROW_HEIGHT - 2);
    }
    byId("flame-status").textContent = this.boxes.root.width
      ? `${this.cursor.item.label}: ${this.describe(this.cursor)}`
      : "Nothing is selected.";
  }

  paintBox(context, box, colours, isMatch, isFaded) {
    const { compares } = this.selected;
    const [x, width] = this.placeOf(box);
    const y = box.depth * ROW_HEIGHT;
    const fill = (colour, alpha) => {
      context.globalAlpha = alpha * (isFaded ? 0.45 : 1);
      context.fillStyle = colour;
      context.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
    };
    fill(isMatch ? colours.match : colours[compares ? "other" : box.item.fn.style], 1);
    if (compares && !isMatch && this.selected.exceedsNoise(box.before, box.now)) {
      const change = (box.now - box.before) / Math.max(box.now, box.before);
      fill(change > 0 ? colours.more : colours.less, 0.15 + 0.65 * Math.abs(change));
    }
    if (width >= 24)
      this.paintLabel(context, box, [x + 4, y + ROW_HEIGHT / 2, width - 9], colours.text);
  }

  // The name comes first; the place and the weight follow where there is room.
  paintLabel(context, box, [x, y, room], colour) {
    const measure = (text) => context.measureText(text).width;
    const { fn, line } = box.item;
    const name = fitName(fn.name, room, measure);
    if (!name) return;
    context.fillStyle = colour;
    context.globalAlpha = 1;
    context.fillText(name, x, y);

    let used = measure(name);
    const file = line || fn.kind === "python" ? baseName(fn.file) : "";
    const { data, state, compares } = this.selected;
    const weight = compares
      ? formatChange(box.now - box.before, state.metric)
      : formatPercent(box.now, this.boxes.root.now);
    const places = line ? [`${file}:${line}`, `:${line}`] : [file];
    context.globalAlpha = 0.68;
    for (const choices of [places, [data.textOf(fn, line)]]) {
      const text = choices.find((choice) => choice && used + 6 + measure(choice) <= room);
      if (!text) break;
      context.fillText(text, x + used + 6, y);
      used += 12 + measure(text);
    }
    if (used + 16 + measure(weight) <= room)
      context.fillText(weight, x + room - measure(weight), y);
  }

  describe({ now, before, own }) {
    const { state, compares } = this.selected;
    const show = (weight) => formatWeight(weight, state.metric);
    if (!compares) {
      const total = `${show(now)}, ${formatPercent(now, this.boxes.root.now)}`;
      return own ? `${total}; self ${show(own)}` : total;
    }
    const noise = this.selected.exceedsNoise(before, now) ? "" : ", within noise";
    const [first, second] = state.compare ? ["if typical", "as chosen"] : ["before", "after"];
    const change = formatChange(now - before, state.metric);
    return `${show(before)} ${first}, ${show(now)} ${second}: ${change}${noise}`;
  }

  boxAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find((box) => {
      const [x, width] = this.placeOf(box);
      return offsetX >= x && offsetX < x + width;
    });
  }

  hover(event) {
    const box = this.boxAt(event);
    if (!box) return hideTooltip();
    const { fn, line, label } = box.item;
    const text = this.selected.data.textOf(fn, line);
    showTooltip(
      event,
      element("b", {}, label),
      text && element("code", {}, text),
      fn.library !== fn.name && fn.library && element("span.dim", {}, fn.library),
      this.describe(box),
    );
  }

  choose(box, zoomTo = box) {
    if (!box) return;
    hideTooltip();
    this.zoomPath = FlameTree.pathTo(zoomTo);
    this.app.note({ zoom: this.zoomPath });
    this.moveTo(box);
  }

  reset() {
    this.choose(this.boxes.root);
  }

  moveTo(box) {
    this.cursorPath = FlameTree.pathTo(box);
    this.layOut();
    const y = box.depth * ROW_HEIGHT - this.scroller.scrollTop;
    if (y < 0 || y > this.scroller.clientHeight - 2 * ROW_HEIGHT) {
      this.scroller.scrollTop += y - this.scroller.clientHeight / 3;
    }
    this.app.source.reveal(box.item.frames);
  }

  nextMatch(step) {
    this.matches ??= this.boxes.findAll((box) => this.isMatch(box));
    const at = this.matches.indexOf(this.cursor);
    this.choose(this.matches.at((at < 0 ? Math.min(step, 0) : at + step) % this.matches.length));
  }

  press(event) {
    const { cursor, rows } = this;
    const row = rows[cursor.depth] ?? [];
    const moves = {
      ArrowUp: cursor.parent,
      ArrowDown: rows[cursor.depth + 1]?.find((box) => box.parent === cursor),
      ArrowLeft: row[row.indexOf(cursor) - 1],
      ArrowRight: row[row.indexOf(cursor) + 1],
    };
    if (event.key === "Enter") this.choose(cursor);
    else if (event.key === "Backspace") this.choose(this.zoomed.parent);
    else if (!(event.key in moves) || event.altKey || event.metaKey) return;
    else if (moves[event.key]) this.moveTo(moves[event.key]);
    event.preventDefault();
  }
}
