// Who marked one cell, phase by phase.
import { make, type ImageInfo, type Point } from "../viewer";

export interface Phase {
  number: number;
  name: string;
  labels: { name: string; colour: string; counts: boolean }[];
  /** By each rater who finished the case. */
  marks: Record<string, (Point & { label: number })[]>;
  consensus: (Point & { votes: number })[];
}

export interface CaseData {
  image: ImageInfo;
  radius_um: number;
  phases: Phase[];
}

/** The nearest of the points that lie within the analysis's radius. */
export function nearest<Kind extends Point>({ image, radius_um }: CaseData, points: Kind[], place: Point): Kind | undefined {
  const um = ({ x, y }: Point) => Math.hypot((x - place.x) * image.mpp_x!, (y - place.y) * image.mpp_y!);
  return points.filter((point) => um(point) <= radius_um).sort((a, b) => um(a) - um(b))[0];
}

export function ratersOf(phases: Phase[]): string[] {
  const codes = new Set(phases.flatMap((phase) => Object.keys(phase.marks)));
  return [...codes].sort(new Intl.Collator("en", { numeric: true }).compare);
}

function row(heading: string, cells: HTMLElement[]): HTMLElement {
  return make("tr", "", Object.assign(make("th", "", heading), { scope: "row" }), ...cells);
}

export function votesTable(data: CaseData, phases: Phase[], place: Point): HTMLElement {
  const verdict = (phase: Phase) => {
    const figure = nearest(data, phase.consensus, place);
    return make("td", "", figure ? `Figure, ${figure.votes} of ${Object.keys(phase.marks).length}` : "No figure");
  };
  const vote = (phase: Phase, rater: string) => {
    const own = phase.marks[rater];
    const mark = own && nearest(data, own, place);
    return mark ? make("td", "", phase.labels[mark.label]!.name) : make("td", "hint", own ? "–" : "no read");
  };
  return make(
    "table",
    "who",
    make("thead", "", make("tr", "", make("td", ""), ...phases.map((phase) => make("th", "", phase.name)))),
    make(
      "tbody",
      "",
      row("Consensus", phases.map(verdict)),
      ...ratersOf(phases).map((rater) => row(rater, phases.map((phase) => vote(phase, rater)))),
    ),
  );
}
