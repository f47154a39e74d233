// Viewers of whole slides, and what the organiser's pages draw on them.
import { fitting, imageRect, magnificationButtons, Minimap, rectToScreen, scaleBar, toScreen, Viewer } from "../viewer";
import type { Frame, ImageInfo, Point, Rect } from "../viewer";

/** A slide's scanned part. The viewer counts from its corner, which lies at `origin` in the slide. */
export interface SlideImage extends ImageInfo {
  origin: Point;
}

export const CHOSEN = "#00e676";
export const OTHER = "#40c4ff";

export function showImage(element: HTMLElement, tools: HTMLElement, image: ImageInfo, quarterTurns = 0): Viewer {
  const viewer = new Viewer(element, image, quarterTurns);
  element.append(scaleBar(viewer), new Minimap(viewer).element);
  // An overview of what is all in view would only hide tissue.
  viewer.painted.on((frame) =>
    element.classList.toggle("all-in-view", frame.scale < 1.05 * fitting(imageRect(image), frame).scale),
  );
  tools.append(magnificationButtons(viewer));
  return viewer;
}

/** A click, or Enter for the middle of the view. */
export function onPointing(viewer: Viewer, action: (point: Point) => void): void {
  viewer.tapped.on(({ x, y, secondary }) => secondary || action({ x, y }));
  viewer.element.addEventListener("keydown", ({ key, target }) => {
    if (key === "Enter" && target === viewer.element) action({ x: viewer.frame.x, y: viewer.frame.y });
  });
}

export function fromSlide<Shape extends Point>(shape: Shape, { origin }: SlideImage): Shape {
  return { ...shape, x: shape.x - origin.x, y: shape.y - origin.y };
}

export function toSlide<Shape extends Point>(shape: Shape, { origin }: SlideImage): Shape {
  return { ...shape, x: shape.x + origin.x, y: shape.y + origin.y };
}

export function drawRegion(
  context: CanvasRenderingContext2D,
  frame: Frame,
  region: Rect,
  colour: string,
  name = "",
): void {
  const { x, y, width, height } = rectToScreen(frame, region);
  for (const [style, lineWidth] of [
    ["rgb(0 0 0 / 0.8)", 4],
    [colour, 2],
  ] as const) {
    Object.assign(context, { strokeStyle: style, lineWidth }).strokeRect(x, y, width, height);
  }
  if (name) drawTag(context, { x: x - 2, y: y - 20 }, colour, name);
}

export function drawNumber(
  context: CanvasRenderingContext2D,
  frame: Frame,
  point: Point,
  colour: string,
  number: number,
): void {
  const { x, y } = toScreen(frame, point);
  drawTag(context, { x: x + 10, y: y - 28 }, colour, String(number));
}

function drawTag(context: CanvasRenderingContext2D, screen: Point, colour: string, text: string): void {
  Object.assign(context, { font: "600 13px system-ui, sans-serif", textBaseline: "middle", fillStyle: "#14171c" });
  context.fillRect(screen.x, screen.y, context.measureText(text).width + 10, 19);
  context.fillStyle = colour;
  context.fillText(text, screen.x + 5, screen.y + 10);
}
