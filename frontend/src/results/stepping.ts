// The buttons with data-step, which go from point to point and say in #place where they are.
import { byId } from "../slides/page";
import type { Point, Viewer } from "../viewer";
import { lookAt } from "./stage";

export interface LabelledPoint extends Point {
  label: string;
  score: number | null;
  rater?: string;
}

export function stepThrough(viewer: Viewer, shown: () => LabelledPoint[]): void {
  let place: number | null = null;
  for (const button of document.querySelectorAll<HTMLElement>("[data-step]")) {
    const step = Number(button.dataset.step);
    button.addEventListener("click", () => {
      const points = shown();
      if (!points.length) return;
      place = ((place ?? (step > 0 ? -1 : 0)) + step + points.length) % points.length;
      const point = points[place]!;
      const facts = [point.label, point.score !== null && `score ${point.score.toFixed(2)}`, point.rater];
      byId("place").textContent = `Point ${place + 1} of ${points.length}: ${facts.filter(Boolean).join(", ")}`;
      lookAt(viewer, point);
    });
  }
}
