// The boxes of a flame graph. They are made as they are looked at, since most are never wide
// enough to draw.

// The page's tree with frames merged by function or by line, and perhaps without native ones.
class MergedTree {
  constructor(data, { pythonOnly, lines }) {
    const names = new Numbering();
    this.items = [];
    const itemFor = (fn, line) => {
      const label = frameLabel(fn, line);
      const number = names.of(`${fn.kind} ${label}`);
      this.items[number] ??= { fn, line, label, frames: [] };
      return number;
    };
    const frameItems = data.frames.map(({ fn, line }, frame) => {
      const byLine = lines === "all" || (lines === "users" && ["users", "gpu"].includes(fn.style));
      const number = itemFor(fn, byLine ? line : 0);
      this.items[number].frames.push(frame);
      return number;
    });
    const noPython = itemFor({ name: "[no Python frame]", kind: "marker", style: "other" }, 0);

    this.parents = [0];
    this.nodeItems = [-1];
    this.children = [[]];
    const index = new Map();
    const childOf = (parent, item) => {
      const key = parent * this.items.length + item;
      if (!index.has(key)) {
        index.set(key, this.parents.length);
        (this.children[parent] ??= []).push(this.parents.length);
        this.parents.push(parent);
        this.nodeItems.push(item);
      }
      return index.get(key);
    };
    this.nodeOf = new Uint32Array(data.parents.length);
    for (let node = 1; node < this.nodeOf.length; node++) {
      const [above, frame] = [this.nodeOf[data.parents[node]], data.nodeFrames[node]];
      const isShown = !pythonOnly || data.frames[frame].fn.kind === "python";
      this.nodeOf[node] = isShown ? childOf(above, frameItems[frame]) : above;
    }
    const withoutPython = childOf(0, noPython);
    this.nodeOf = this.nodeOf.map((node) => node || withoutPython);
  }

  ownWeights(byNode) {
    const own = new Float64Array(this.parents.length);
    byNode?.forEach((weight, node) => (own[this.nodeOf[node]] += weight));
    return own;
  }
}

// A box has `now`, `before` and `width`, which is one of those; its `item`; and its `start`.
class FlameTree {
  constructor(tree, selected) {
    this.tree = tree;
    this.inverted = selected.state.invert;
    this.widthKey = selected.before && selected.state.widths === "before" ? "before" : "now";
    this.own = tree.ownWeights(selected.now.byNode);
    this.ownBefore = tree.ownWeights(selected.before?.byNode);
    this.totals = accumulate(tree.parents, this.own);
    this.totalsBefore = accumulate(tree.parents, this.ownBefore);
    this.root = { now: this.totals[0], before: this.totalsBefore[0], node: 0, depth: 0, start: 0 };
    this.root.width = this.root[this.widthKey];
    this.root.item = { fn: { name: "all", style: "other" }, label: "all", frames: [] };
  }

  // Widest first.
  childrenOf(box) {
    if (box.children) return box.children;
    box.children = (this.inverted ? this.callersOf(box) : this.calleesOf(box))
      .filter((child) => child[this.widthKey] > 0)
      .sort((a, b) => b[this.widthKey] - a[this.widthKey]);
    let start = box.start;
    for (const child of box.children) {
      Object.assign(child, {
        parent: box,
        depth: box.depth + 1,
        start,
        width: child[this.widthKey],
      });
      start += child.width;
    }
    return box.children;
  }

  calleesOf({ node: parent }) {
    const { children, items, nodeItems } = this.tree;
    return (children[parent] ?? []).map((node) => ({
      node,
      item: items[nodeItems[node]],
      now: this.totals[node],
      before: this.totalsBefore[node],
      own: this.own[node],
    }));
  }

  // An inverted box holds the stacks that end in its path, and how far up each has been followed.
  callersOf(box) {
    const { parents, items, nodeItems } = this.tree;
    const leaves =
      box.leaves ?? [...parents.keys()].filter((n) => this.own[n] || this.ownBefore[n]);
    const callers = new Map();
    leaves.forEach((leaf, i) => {
      const node = box.leaves ? parents[box.reached[i]] : leaf;
      if (node === 0) return;
      const item = items[nodeItems[node]];
      if (!callers.has(item))
        callers.set(item, { item, now: 0, before: 0, leaves: [], reached: [] });
      const caller = callers.get(item);
      caller.now += this.own[leaf];
      caller.before += this.ownBefore[leaf];
      caller.leaves.push(leaf);
      caller.reached.push(node);
    });
    return [...callers.values()];
  }

  // A path of functions and lines outlasts a change of metric, range or filter.
  static pathTo(box) {
    const path = [];
    for (; box.parent; box = box.parent) path.unshift(box.item.label);
    return path;
  }

  // As far along the path as there are boxes.
  follow(path) {
    let box = this.root;
    for (const label of path) {
      const next = this.childrenOf(box).find((child) => child.item.label === label);
      if (!next) break;
      box = next;
    }
    return box;
  }

  // The outermost boxes that hold, widest first.
  findAll(holds) {
    const found = [];
    for (const pending = [this.root]; pending.length; ) {
      const box = pending.pop();
      if (holds(box)) found.push(box);
      else if (!this.inverted || box.width > this.root.width / 1e4) {
        for (const child of this.childrenOf(box)) pending.push(child);
      }
    }
    return found.sort((a, b) => b.width - a.width);
  }
}
