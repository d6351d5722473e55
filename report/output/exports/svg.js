// Zoom and search for the standalone flame graph. Places are percentages of the whole.
"use strict";

const boxes = [...document.getElementById("boxes").children].map((element) => {
  const number = (name) => parseFloat(element.getAttribute(name));
  const name = element.lastChild.textContent;
  return { element, name, x: number("x"), y: number("y"), width: number("width") };
});
const searchButton = document.getElementById("search");
const INVITATION = "Click a frame to zoom. Click here, or press /, to search.";

function zoom(target) {
  for (const { element, x, width } of boxes) {
    const left = Math.max(x, target.x);
    const shown = (100 * (Math.min(x + width, target.x + target.width) - left)) / target.width;
    element.style.display = shown > 0.01 ? "" : "none";
    element.setAttribute("x", `${(100 * (left - target.x)) / target.width}%`);
    element.setAttribute("width", `${Math.max(shown, 0)}%`);
  }
}

function search(text) {
  let pattern;
  try {
    pattern = new RegExp(text);
  } catch {
    searchButton.textContent = `${text} is not a regular expression. Search again.`;
    return;
  }
  let share = 0;
  let countedTo = 0;
  for (const { element, name, x, width } of [...boxes].sort((a, b) => a.x - b.x)) {
    if (!element.classList.toggle("match", text !== "" && pattern.test(name))) continue;
    share += Math.max(0, x + width - Math.max(x, countedTo));
    countedTo = Math.max(countedTo, x + width);
  }
  searchButton.textContent = text ? `${text}: ${share.toFixed(1)}%. Search again.` : INVITATION;
}

const askForPattern = () => search(prompt("Regular expression") ?? "");

for (const box of boxes) box.element.addEventListener("click", () => zoom(box));
searchButton.textContent = INVITATION;
searchButton.addEventListener("click", askForPattern);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") zoom(boxes[0]);
  if (event.key === "/") askForPattern();
});
