// A case with every rater's marks and the consensus. The address's fragment names the cell and the phase to start at.
import { lookAt, showCase } from "../results/stage";
import { nearest, ratersOf, votesTable, type CaseData, type Phase } from "../results/votes";
import { onPointing } from "../slides/drawing";
import { byId, pageData } from "../slides/page";
import { make, markRadius, markSymbol, toScreen, type Frame, type Look, type Point } from "../viewer";

const CONSENSUS: Look = { shape: 0, colour: "#ffffff", size: 1.9 };
/** The reach of the corners round the chosen cell, in radii of a mark. */
const CHOSEN_SIZE = 2.4;

const data = pageData<CaseData>()!;
const phases = data.phases.filter((phase) => Object.keys(phase.marks).length);
const viewer = showCase(data.image);
const start = new URLSearchParams(location.hash.slice(1));
let chosen: Point | null = null;

function lookOf(phase: Phase, label: number): Look {
  return { shape: label, colour: phase.labels[label]!.colour };
}

/** Four corners round the chosen cell. */
function drawChosen(context: CanvasRenderingContext2D, frame: Frame): void {
  if (!chosen) return;
  const [{ x, y }, reach] = [toScreen(frame, chosen), CHOSEN_SIZE * markRadius(data.image, frame.scale)];
  context.beginPath();
  for (const [dx, dy] of [[-reach, -reach], [reach, -reach], [reach, reach], [-reach, reach]] as const) {
    context.moveTo(x + 0.6 * dx, y + dy);
    context.lineTo(x + dx, y + dy);
    context.lineTo(x + dx, y + 0.6 * dy);
  }
  for (const [strokeStyle, lineWidth] of [["#000", 4], ["#fff", 2]] as const) Object.assign(context, { strokeStyle, lineWidth }).stroke();
}

function choose(place: Point): void {
  chosen = place;
  byId("who").replaceChildren(votesTable(data, phases, place));
  viewer.redecorate();
}

function offerMarks(form: HTMLFormElement): void {
  const [phaseChoice, raterChoice] = form.querySelectorAll("select") as unknown as [HTMLSelectElement, HTMLSelectElement];
  const withConsensus = form.querySelector("input")!;
  const shownPhase = () => phases[phaseChoice.selectedIndex]!;
  raterChoice.append(...ratersOf(phases).map((code) => new Option(code)));
  phaseChoice.selectedIndex = Math.max(0, phases.findIndex((phase) => phase.number === Number(start.get("phase"))));

  function show(): void {
    const [phase, rater] = [shownPhase(), raterChoice.value];
    const marks = rater ? (phase.marks[rater] ?? []) : Object.values(phase.marks).flat();
    viewer.marks = [
      ...marks.map((mark) => ({ ...mark, ...lookOf(phase, mark.label) })),
      ...(withConsensus.checked ? phase.consensus : []).map((figure) => ({ ...figure, ...CONSENSUS })),
    ];
    const key = (look: Look, text: string, count: number) => make("li", "", markSymbol(look), text, make("span", "hint", String(count)));
    byId("legend").replaceChildren(
      key(CONSENSUS, "Consensus figure", phase.consensus.length),
      ...phase.labels.map(({ name, counts }, label) =>
        key(lookOf(phase, label), counts ? name : `${name} (not counted)`, marks.filter((mark) => mark.label === label).length),
      ),
    );
  }

  form.addEventListener("change", show);
  show();
  viewer.decorate(drawChosen);
  onPointing(viewer, (point) => {
    const { consensus, marks } = shownPhase();
    choose(nearest(data, consensus, point) ?? nearest(data, Object.values(marks).flat(), point) ?? point);
  });
}

if (phases.length) offerMarks(byId("shown"));
const place = { x: parseFloat(start.get("x") ?? ""), y: parseFloat(start.get("y") ?? "") };
if (Number.isFinite(place.x + place.y)) {
  lookAt(viewer, place);
  if (phases.length) choose(place);
}

// The gallery's filter and page are in the fragment too, so that the way back leads to where one was.
byId<HTMLAnchorElement>("back").search = start.get("gallery") ?? "";
