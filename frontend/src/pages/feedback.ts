// A rater's hits, misses and extras on a practice case that they have finished.
import { reloadOnReturn } from "../rater/page";
import { showCase } from "../results/stage";
import { stepper } from "../results/stepping";
import { pageData } from "../slides/page";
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

function describe({ result, own, reference }: Finding, place: string): string {
  return `Cell ${place}. ${RESULTS[result].name}. You: ${own ?? "no mark"}. The reference: ${reference ?? "no mark"}.`;
}

const step = stepper(viewer, () => findings, describe);
viewer.element.addEventListener("keydown", (event) => {
  if (event.key !== " ") return;
  event.preventDefault();
  step(event.shiftKey ? -1 : 1);
});
viewer.tapped.on((point) => {
  const mark = viewer.markAt(point);
  if (mark) step(0, viewer.marks.indexOf(mark));
});
viewer.element.focus();
