// A rater's hits, misses and extras on a practice case that they have finished.
import { reloadOnReturn } from "../rater/page";
import { lookAt, showCase } from "../results/stage";
import { byId, pageData } from "../slides/page";
import { markSymbol, type ImageInfo, type Point } from "../viewer";

const RESULTS = {
  hit: { name: "A hit", shape: 0, colour: "#00e676" },
  miss: { name: "A miss", shape: 1, colour: "#ffea00" },
  extra: { name: "An extra", shape: 2, colour: "#00e5ff" },
};

interface Finding extends Point {
  result: keyof typeof RESULTS;
  own: string | null;
  reference: string | null;
}

reloadOnReturn();
const { image, quarter_turns, findings } = pageData<{ image: ImageInfo; quarter_turns: number; findings: Finding[] }>()!;
const viewer = showCase(image, quarter_turns);
viewer.opacity = 0.5;
viewer.marks = findings.map((finding) => ({ ...finding, ...RESULTS[finding.result] }));
for (const cell of document.querySelectorAll<HTMLElement>("[data-symbol]")) {
  cell.append(markSymbol(RESULTS[cell.dataset.symbol as Finding["result"]]));
}

let place: number | null = null;

function show(index: number): void {
  const finding = findings[(place = index)]!;
  const labels = `You: ${finding.own ?? "no mark"}. The reference: ${finding.reference ?? "no mark"}.`;
  byId("place").textContent = `Cell ${index + 1} of ${findings.length}. ${RESULTS[finding.result].name}. ${labels}`;
  lookAt(viewer, finding);
}

function step(by: number): void {
  if (findings.length) show(((place ?? (by > 0 ? -1 : 0)) + by + findings.length) % findings.length);
}

for (const button of document.querySelectorAll<HTMLElement>("[data-step]")) {
  button.addEventListener("click", () => step(Number(button.dataset.step)));
}
viewer.element.addEventListener("keydown", (event) => {
  if (event.key !== " ") return;
  event.preventDefault();
  step(event.shiftKey ? -1 : 1);
});
viewer.tapped.on((point) => {
  const mark = viewer.markAt(point);
  if (mark) show(viewer.marks.indexOf(mark));
});
viewer.element.focus();
