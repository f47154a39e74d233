// A model's detections on one case, from a score that the organiser slides.
import { lookAt, showCase } from "../results/stage";
import { CHOSEN, OTHER } from "../slides/drawing";
import { byId, pageData } from "../slides/page";
import { make, markSymbol, type ImageInfo, type Look, type Point } from "../viewer";

interface Data {
  image: ImageInfo;
  threshold: number;
  /** The surest first. A hit stays one at any threshold, since the surer ones chose their figures before it. */
  detections: (Point & { score: number; hit: boolean })[];
  /** Of the label set that it is scored against. */
  figures: Point[] | null;
}

const DETECTION: Look = { shape: 0, colour: CHOSEN };
const EXTRA: Look = { shape: 2, colour: "#ffea00" };
const FIGURE: Look = { shape: 1, colour: OTHER, size: 1.3 };

const { image, threshold, detections, figures } = pageData<Data>()!;
const viewer = showCase(image);
const slider = byId<HTMLInputElement>("least");
const steppers = document.querySelectorAll<HTMLButtonElement>("[data-step]");
let shown = detections;
let place: number | null = null;

function showFrom(least: number): void {
  shown = detections.filter(({ score }) => score >= least);
  const kinds: [string, Look, Point[]][] = figures
    ? [
        ["Detections on a figure", DETECTION, shown.filter(({ hit }) => hit)],
        ["Other detections", EXTRA, shown.filter(({ hit }) => !hit)],
        ["The label set's figures", FIGURE, figures],
      ]
    : [["Detections", DETECTION, shown]];
  viewer.marks = kinds.flatMap(([, look, points]) => points.map(({ x, y }) => ({ x, y, ...look })));
  byId("keys").replaceChildren(
    ...kinds.map(([name, look, { length }]) => make("li", "", markSymbol(look), name, make("strong", "", String(length)))),
  );
  slider.value = String(least);
  byId("least-text").textContent = least.toFixed(2);
  byId("place").textContent = shown.length ? "The surest comes first." : "No detection has so high a score.";
  steppers.forEach((stepper) => (stepper.disabled = !shown.length));
  place = null;
}

function step(by: number): void {
  place = ((place ?? (by > 0 ? -1 : 0)) + by + shown.length) % shown.length;
  const detection = shown[place]!;
  byId("place").textContent = `Detection ${place + 1} of ${shown.length}, with a score of ${detection.score.toFixed(2)}.`;
  lookAt(viewer, detection);
}

slider.addEventListener("input", () => showFrom(slider.valueAsNumber));
byId("reset").addEventListener("click", () => showFrom(threshold));
steppers.forEach((stepper) => stepper.addEventListener("click", () => step(Number(stepper.dataset.step))));
showFrom(threshold);
