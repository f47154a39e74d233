// A label set's points on one case.
import { lookAt, showCase } from "../results/stage";
import { CHOSEN } from "../slides/drawing";
import { byId, pageData } from "../slides/page";
import type { ImageInfo, Point } from "../viewer";

const { image, points } = pageData<{ image: ImageInfo; points: (Point & { label: string; score: number | null })[] }>()!;
const viewer = showCase(image);
viewer.marks = points.map((point) => ({ ...point, shape: 0, colour: CHOSEN }));

let place: number | null = null;
for (const button of document.querySelectorAll<HTMLElement>("[data-step]")) {
  const step = Number(button.dataset.step);
  button.addEventListener("click", () => {
    place = ((place ?? (step > 0 ? -1 : 0)) + step + points.length) % points.length;
    const point = points[place]!;
    const score = point.score === null ? "" : `, score ${point.score.toFixed(2)}`;
    byId("place").textContent = `Point ${place + 1} of ${points.length}: ${point.label}${score}`;
    lookAt(viewer, point);
  });
}
