// Shows one sortable table at a time.

const ROWS_AT_A_TIME = 100;
// Until more are asked for, as small branches would push large ones out of sight.
const LEAST_TREE_SHARE = 0.005;
const FIRST_ORDER = { column: 0, sign: -1 };

class Tables {
  constructor(app, data) {
    Object.assign(this, { app, data, groupings: new Map(), tables: listTables(data) });
    for (const table of this.tables) {
      const onclick = () => app.update({ table: table.title, order: null });
      byId("tabs").append((table.tab = element("button", { onclick }, table.title)));
    }
    byId("more-rows").onclick = () => {
      this.rowLimit *= 5;
      this.show(this.selected);
    };
  }

  open(table) {
    Object.assign(this, { table, rowLimit: ROWS_AT_A_TIME });
    for (const each of this.tables) each.tab.ariaPressed = each === table;
  }

  grouping() {
    const group = (this.selected.state.pythonOnly && this.table.groupPython) || this.table.group;
    if (!this.groupings.has(group)) this.groupings.set(group, group());
    return this.groupings.get(group);
  }

  // A column has a `heading`, a `value` for each row's number, and a way to make a `cell` of it.
  // A row is listed if it has a value in a column that `isWeight`.
  reportColumns(grouping, metric) {
    const { isFlat, isTree } = this.table;
    const weights = this.selected.weigh(metric);
    const { self, total } = grouping.tally(weights);
    const amounts = (heading, values, unit) => ({
      heading,
      isWeight: unit === metric,
      value: (row) => values[row],
      cell: (weight) => element("td", {}, weight ? formatWeight(weight, unit) : ""),
    });
    const withShares = (heading, values) => [
      amounts(heading, values, metric),
      {
        heading: "%",
        value: (row) => values[row] / (weights.total || 1),
        cell: (share) => shareCell(share ? formatPercent(share, 1) : "", share),
      },
    ];
    const pairs = isFlat
      ? [withShares(METRICS[metric].title, self)]
      : [withShares("Self", self), withShares("Total", total)];
    const columns = (isTree ? pairs.reverse() : pairs).flat();
    if (this.table.metric) return [...columns, ...this.kernelColumns(grouping.rows, self)];
    for (const { id: other, title: heading } of this.data.metrics) {
      if (other === metric) continue;
      columns.push(amounts(heading, grouping.tally(this.selected.weigh(other)).total, other));
    }
    return columns;
  }

  // A part of a kernel's time is taken to have the same part of its calls.
  kernelColumns(rows, busy) {
    const column = (heading, value, format) => ({
      heading,
      value: (row) => (rows[row].kernel?.calls ? value(rows[row].kernel, row) : 0),
      cell: (number) => element("td", {}, number ? format(number) : ""),
    });
    return [
      column("Calls", (kernel, row) => (kernel.calls * busy[row]) / kernel.busy_s, formatCount),
      column("Mean", (kernel) => kernel.mean_s, formatSeconds),
    ];
  }

  diffColumns(grouping, metric) {
    const [before, after] = [true, false].map((side) =>
      grouping.tally(this.selected.weigh(metric, side)),
    );
    const change = (heading, part) => ({
      heading,
      value: (row) => Math.abs(after[part][row] - before[part][row]),
      cell: (size, row) => {
        const [from, to] = [before[part][row], after[part][row]];
        const colour = !this.selected.exceedsNoise(from, to) ? "dim" : to > from ? "more" : "less";
        return element(
          "td",
          { style: `color: var(--${colour})` },
          size ? formatChange(to - from, metric) : "",
        );
      },
    });
    const amounts = (heading, { total }) => ({
      heading,
      isWeight: true,
      value: (row) => total[row],
      cell: (weight) => element("td", {}, formatWeight(weight, metric)),
    });
    const changes = [change("Self change", "self"), change("Total change", "total")];
    const shown = this.table.isFlat || this.table.isTree ? changes.slice(1) : changes;
    const [first, second] = this.data.compares ? ["Before", "After"] : ["If typical", "Chosen"];
    return [...shown, amounts(first, before), amounts(second, after)];
  }

  nameColumn(rows) {
    const cell = (_, number) => {
      const { name, remark, style, colour, depth = 0 } = rows[number];
      return element(
        "td.name",
        { title: `${name}\n${remark ?? ""}`.trimEnd(), style: `padding-left: ${7 + 14 * depth}px` },
        (colour || style) && swatch(colour ?? this.data.colourOf(style)),
        name,
        remark && element("span.dim", {}, remark),
      );
    };
    return { heading: "Name", value: (row) => rows[row].name, cell, isName: true };
  }

  // A search lists the rows that match, if it is not already narrowing the stacks.
  chooseRows(rows, columns) {
    const { state, matchedFrames } = this.selected;
    const weights = columns.filter((column) => column.isWeight);
    const present = [...rows.keys()].filter((row) => weights.some(({ value }) => value(row)));
    const matching = present.filter((row) =>
      rows[row].frames?.some((frame) => matchedFrames[frame]),
    );
    const chosen =
      matching.length && !state.focus && state.search !== this.clickedSearch ? matching : present;
    const { column, sign } = state.order ?? FIRST_ORDER;
    const { value } = columns[column] ?? columns[0];
    chosen.sort((a, b) => sign * (value(a) > value(b) ? 1 : value(a) < value(b) ? -1 : 0));
    if (!this.table.isTree) return chosen;
    const children = rows.map(() => []);
    for (const row of chosen) children[rows[row].parent].push(row);
    const descend = (row) => children[row].flatMap((child) => [child, ...descend(child)]);
    return descend(0);
  }

  headingFor({ heading, isName }, column) {
    const order = this.selected.state.order ?? FIRST_ORDER;
    const isSorted = order.column === column;
    const onclick = () =>
      this.app.update({ order: { column, sign: isSorted ? -order.sign : isName ? 1 : -1 } });
    const sorted = isSorted ? { "aria-sort": order.sign < 0 ? "descending" : "ascending" } : {};
    return element(isName ? "th.name" : "th", sorted, element("button.link", { onclick }, heading));
  }

  choose({ search, change, frames }) {
    if (change) return this.app.update(change);
    this.clickedSearch = search === this.selected.state.search ? "" : search;
    this.app.update({ search: this.clickedSearch });
    this.app.source.reveal(frames);
  }

  show(selected) {
    this.selected = selected;
    const table = this.tables.find(({ title }) => title === selected.state.table);
    if (table !== this.table) this.open(table);
    const grouping = this.grouping();
    const metric = this.table.metric ?? selected.state.metric;
    const columns = selected.compares
      ? this.diffColumns(grouping, metric)
      : this.reportColumns(grouping, metric);
    columns.push(this.nameColumn(grouping.rows));
    const chosen = this.chooseRows(grouping.rows, columns);
    const whole = selected.now.total;
    const isLarge = (row) => columns[0].value(row) >= LEAST_TREE_SHARE * whole;
    const prunes = this.table.isTree && !selected.compares && this.rowLimit === ROWS_AT_A_TIME;
    const lines = (prunes ? chosen.filter(isLarge) : chosen)
      .slice(0, this.rowLimit)
      .map((number) => {
        const row = grouping.rows[number];
        const cells = columns.map(({ cell, value }) => cell(value(number), number));
        if (!row.search && !row.change) return element("tr", {}, ...cells);
        const line = clickableRow(() => this.choose(row), ...cells);
        line.classList.toggle("chosen", row.search === selected.state.search);
        return line;
      });
    byId("table").replaceChildren(
      element(
        "thead",
        {},
        element("tr", {}, ...columns.map((column, i) => this.headingFor(column, i))),
      ),
      element("tbody", {}, ...lines),
    );
    byId("more-rows").hidden = chosen.length === lines.length;
    byId("more-rows").textContent = `Show more of ${formatCount(chosen.length)} rows`;
  }
}
