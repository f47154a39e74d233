// Paints marks: hollow, so that the cell stays visible, and edged in black, so that they stand out on any stain.
import { freshContext, make } from "./dom";
import { clamp, toScreen, type Frame, type ImageInfo, type Point } from "./geometry";

export interface Look {
  /** 0 is a circle, then square, triangle, diamond and five more; they repeat after nine. */
  shape: number;
  colour: string;
  /** A multiple of the usual size, to tell apart marks that lie on one cell. */
  size?: number;
}

export interface ViewerMark extends Point, Look {}

/** Each shape's corners, its turn in corners, and its outer and inner reach in radii. A circle has no corners. */
const SHAPES = [
  { name: "circle", corners: 0, turn: 0, reach: [1] },
  { name: "square", corners: 4, turn: 0.5, reach: [1.3] },
  { name: "triangle", corners: 3, turn: 0, reach: [1.55] },
  { name: "diamond", corners: 4, turn: 0, reach: [1.3] },
  { name: "inverted triangle", corners: 3, turn: 0.5, reach: [1.55] },
  { name: "star", corners: 10, turn: 0, reach: [1.5, 0.9] },
  { name: "pentagon", corners: 5, turn: 0, reach: [1.18] },
  { name: "four-pointed star", corners: 8, turn: 0, reach: [1.55, 0.85] },
  { name: "hexagon", corners: 6, turn: 0.5, reach: [1.12] },
];
const RADIUS_UM = 6.5;
const RADIUS_PX_WITHOUT_RESOLUTION = 26;
const MOST_SPRITES = 400;

/** In screen pixels: just wider than a nucleus, but still visible at low power. */
export function markRadius(image: ImageInfo, scale: number): number {
  const radius = image.mpp_x ? RADIUS_UM / image.mpp_x : RADIUS_PX_WITHOUT_RESOLUTION;
  return clamp(Math.round(radius * scale), 5, 120);
}

function outline(look: Look, radius: number): HTMLCanvasElement {
  const { corners, turn, reach } = SHAPES[look.shape % SHAPES.length]!;
  const line = radius < 10 ? 1.5 : radius < 20 ? 2 : 3;
  const half = Math.ceil(radius * reach[0]! + line / 2 + 1);
  const canvas = make("canvas", "");
  const context = freshContext(canvas, 2 * half, 2 * half);
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, canvas.width / 2, canvas.height / 2);
  if (!corners) context.arc(0, 0, radius, 0, 2 * Math.PI);
  for (let corner = 0; corner < corners; corner++) {
    const [angle, length] = [((corner + turn) / corners) * 2 * Math.PI, radius * reach[corner % reach.length]!];
    context.lineTo(length * Math.sin(angle), -length * Math.cos(angle));
  }
  context.closePath();
  context.lineJoin = "round";
  context.lineWidth = line + 2;
  context.strokeStyle = "rgb(0 0 0 / 0.8)";
  context.stroke();
  context.lineWidth = line;
  context.strokeStyle = look.colour;
  context.stroke();
  return canvas;
}

/** A small picture of a mark, for legends and buttons. */
export function markSymbol(look: Look): HTMLElement {
  const symbol = make("span", "viewer-symbol", outline(look, 6));
  symbol.ariaHidden = "true";
  return symbol;
}

const sprites = new Map<string, HTMLCanvasElement>();

function sprite(look: Look, radius: number): HTMLCanvasElement {
  const key = `${look.shape} ${look.colour} ${radius} ${devicePixelRatio}`;
  let canvas = sprites.get(key);
  if (!canvas) {
    if (sprites.size >= MOST_SPRITES) sprites.clear();
    sprites.set(key, (canvas = outline(look, radius)));
  }
  return canvas;
}

/** Paint marks on a context in device pixels. `radius` is in screen pixels. */
export function paintMarks(
  context: CanvasRenderingContext2D,
  frame: Frame,
  marks: readonly ViewerMark[],
  radius: number,
): void {
  const ratio = devicePixelRatio;
  for (const mark of marks) {
    const { x, y } = toScreen(frame, mark);
    const size = Math.round(radius * (mark.size ?? 1));
    if (x < -2 * size || y < -2 * size || x > frame.width + 2 * size || y > frame.height + 2 * size) continue;
    const picture = sprite(mark, size);
    context.drawImage(picture, Math.round(x * ratio - picture.width / 2), Math.round(y * ratio - picture.height / 2));
  }
}
