// The buttons with data-step, which go from point to point and say in #place where they are.
import { byId } from "../slides/page";
import type { Point, Viewer } from "../viewer";
import { lookAt } from "./stage";

export interface LabelledPoint extends Point {
  label: string;
  score: number | null;
  rater?: string;
}

/** Gives a function that steps on from the present point, or from the one at `from`. */
export function stepper<P extends Point>(
  viewer: Viewer,
  shown: () => P[],
  describe: (point: P, place: string) => string,
): (step: number, from?: number) => void {
  let place: number | undefined;
  function go(step: number, from = place ?? (step > 0 ? -1 : 0)): void {
    const points = shown();
    if (!points.length) return;
    place = (from + step + points.length) % points.length;
    byId("place").textContent = describe(points[place]!, `${place + 1} of ${points.length}`);
    lookAt(viewer, points[place]!);
  }
  for (const button of document.querySelectorAll<HTMLElement>("[data-step]")) {
    button.addEventListener("click", () => go(Number(button.dataset.step)));
  }
  return go;
}

export function stepThrough(viewer: Viewer, shown: () => LabelledPoint[]): void {
  stepper(viewer, shown, ({ label, score, rater }, place) => {
    const facts = [label, score !== null && `score ${score.toFixed(2)}`, rater];
    return `Point ${place}: ${facts.filter(Boolean).join(", ")}`;
  });
}
