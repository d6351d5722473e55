// What stands above the controls: the run, its warnings, its findings and its phases.

function showRuns({ runs, compares, beforeScale, merged }) {
  runs.forEach(({ command, facts, warnings }, side) => {
    const scaled = compares && side === 0 && beforeScale !== 1;
    byId("runs").append(
      element(
        "div",
        {},
        compares && element("b", {}, side ? "After" : "Before"),
        element("h1", {}, command),
        element("span.dim", {}, [...facts, ...(scaled ? [`scaled by ${beforeScale.toPrecision(3)}`] : [])].join(" · ")),
      ),
    );
    byId("notices").append(...warnings.map((text) => element("li.warning", {}, text)));
  });
  if (merged.length) {
    byId("notices").append(element("li", { id: "merged" }, `To keep this page small: ${merged.join(" ")}`));
  }
}
