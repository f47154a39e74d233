// Judging a registration by eye: ways to compare the stains, and the map of poor places.
import {
  make,
  opacitySlider,
  rectToScreen,
  visibleRect,
  type Frame,
  type Point,
  type Rect,
  type Viewer,
} from "../viewer";
import { blend, paintTissue } from "../viewer/tissue";
import { byId } from "./page";

/** A grid over the region, in H&E slide pixels. */
export interface QualityMap extends Point {
  cell_width: number;
  cell_height: number;
  states: string[][];
}

const BLINK_MS = 600;
/** About this many screen pixels a side. */
const SQUARE = 110;
/** Each has a sign as well as a colour. */
const POOR: Record<string, { text: string; colour: string; sign: number[][] }> = {
  off: { text: "The cells match, but lie apart", colour: "#ffb300", sign: [[0, 1, 1, 0]] },
  unmatched: {
    text: "No matching cells were found",
    colour: "#e53935",
    sign: [
      [0, 1, 1, 0],
      [0, 0, 1, 1],
    ],
  },
  absent: { text: "The PHH3 has no tissue here", colour: "#1e88e5", sign: [[0, 0.5, 1, 0.5]] },
};

export function offerComparisons(viewer: Viewer): void {
  const buttons = [...byId("modes").querySelectorAll("button")];
  let [mode, opacity, blinking] = ["", 0.5, 0];
  const slider = opacitySlider(viewer, (value) => {
    opacity = value;
    choose("overlay");
  });

  function choose(next: string): void {
    mode = next;
    clearInterval(blinking);
    if (mode === "blink") blinking = setInterval(() => (viewer.opacity = 1 - viewer.opacity), BLINK_MS);
    viewer.opacity = mode === "overlay" ? opacity : 0;
    viewer.sideBySide = mode === "split";
    viewer.redecorate();
    for (const each of buttons) each.ariaPressed = String(each.dataset.mode === mode);
  }

  for (const each of buttons) each.addEventListener("click", () => choose(each.dataset.mode!));
  byId("modes").after(slider);
  viewer.decorate((context, frame) => mode === "checkerboard" && paintCheckerboard(context, viewer, frame));
  viewer.tiles.changed.on(() => mode === "checkerboard" && viewer.redecorate());
  choose("overlay");
}

/** The PHH3 in every other square. The squares stay on the tissue, so that one can follow a cell across an edge. */
function paintCheckerboard(context: CanvasRenderingContext2D, viewer: Viewer, frame: Frame): void {
  const [side, view] = [2 ** Math.round(Math.log2(SQUARE / frame.scale)), visibleRect(frame)];
  context.beginPath();
  for (let row = Math.floor(view.y / side); row * side < view.y + view.height; row++) {
    for (let column = Math.floor(view.x / side); column * side < view.x + view.width; column++) {
      const { x, y, width, height } = rectToScreen(frame, {
        x: column * side,
        y: row * side,
        width: side,
        height: side,
      });
      if ((row + column) % 2) context.rect(x, y, width, height);
    }
  }
  context.clip();
  context.resetTransform();
  paintTissue(context, viewer.tiles, frame, blend(1));
}

/** `origin` is the case's corner in the slide. */
export function offerMap(viewer: Viewer, map: QualityMap, origin: Point): void {
  const shown = document.querySelector<HTMLInputElement>("[name=map]")!;
  const [width, height] = [map.cell_width, map.cell_height];
  const cells = map.states
    .flatMap((states, row) =>
      states.map((state, column) => ({
        state,
        x: map.x - origin.x + column * width,
        y: map.y - origin.y + row * height,
      })),
    )
    .filter(({ state }) => state in POOR);
  viewer.decorate((context, frame) => {
    if (shown.checked)
      for (const cell of cells) paintPoor(context, rectToScreen(frame, { ...cell, width, height }), cell.state);
  });
  const keys = Object.keys(POOR).filter((state) => cells.some((cell) => cell.state === state));
  byId("legend").append(...keys.map(legendEntry), ...(keys.length ? [] : [make("li", "", "No poor place was found.")]));
  const follow = () => {
    byId("legend").hidden = !shown.checked;
    viewer.redecorate();
  };
  shown.addEventListener("change", follow);
  follow();
}

function legendEntry(state: string): HTMLElement {
  const canvas = Object.assign(make("canvas", ""), { width: 16, height: 16 });
  paintPoor(canvas.getContext("2d")!, { x: 0, y: 0, width: 16, height: 16 }, state);
  return make("li", "", canvas, POOR[state]!.text);
}

function paintPoor(context: CanvasRenderingContext2D, { x, y, width, height }: Rect, state: string): void {
  const { colour, sign } = POOR[state]!;
  Object.assign(context, { fillStyle: colour, strokeStyle: "#14171c", lineWidth: 1.25, globalAlpha: 0.28 });
  context.fillRect(x, y, width, height);
  const side = Math.min(10, width / 2, height / 2);
  const [left, top] = [x + (width - side) / 2, y + (height - side) / 2];
  context.globalAlpha = 0.8;
  context.beginPath();
  for (const [fromX, fromY, toX, toY] of sign) {
    context.moveTo(left + fromX! * side, top + fromY! * side);
    context.lineTo(left + toX! * side, top + toY! * side);
  }
  context.stroke();
}
