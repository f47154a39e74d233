// The viewer's planes. Case pixels start at the region's corner, image pixels at the image's, and screen pixels
// (CSS pixels) at a pane's. Points and rectangles are in case pixels unless their name says otherwise.

export type Stain = "he" | "phh3";
export const STAIN_NAMES: Record<Stain, string> = { he: "H&E", phh3: "PHH3" };

export interface Point {
  x: number;
  y: number;
}

export interface Rect extends Point {
  width: number;
  height: number;
}

/** An image as the server describes it. Both stains share one grid of tiles; level 0 is full resolution. */
export interface ImageInfo {
  width: number;
  height: number;
  tile_size: number;
  levels: number;
  mpp_x: number | null;
  mpp_y: number | null;
  /** In image pixels. */
  region: Rect;
  tiles_url: string;
  stains: Stain[];
}

/** The point in the middle of a pane, and the screen pixels that one case pixel takes. */
export interface View extends Point {
  scale: number;
}

/** A view in a pane of `width` by `height` screen pixels, turned clockwise by `turns` quarters. */
export interface Frame extends View {
  width: number;
  height: number;
  turns: number;
}

/** 40x shows 0.25 µm in a screen pixel. */
const MPP_AT_1X = 10;

/** The objective that shows one case pixel in one screen pixel. With no known resolution it is 1: a plain ratio. */
export function nativeMagnification(image: ImageInfo): number {
  return image.mpp_x ? MPP_AT_1X / image.mpp_x : 1;
}

export function turn({ x, y }: Point, turns: number): Point {
  switch (turns & 3) {
    case 1:
      return { x: -y, y: x };
    case 2:
      return { x: -x, y: -y };
    case 3:
      return { x: y, y: -x };
    default:
      return { x, y };
  }
}

export function toScreen(frame: Frame, point: Point): Point {
  const { x, y } = turn({ x: point.x - frame.x, y: point.y - frame.y }, frame.turns);
  return { x: frame.width / 2 + x * frame.scale, y: frame.height / 2 + y * frame.scale };
}

export function toCase(frame: Frame, screen: Point): Point {
  const { x, y } = turn({ x: screen.x - frame.width / 2, y: screen.y - frame.height / 2 }, -frame.turns);
  return { x: frame.x + x / frame.scale, y: frame.y + y / frame.scale };
}

function spanning(a: Point, b: Point): Rect {
  return { x: Math.min(a.x, b.x), y: Math.min(a.y, b.y), width: Math.abs(a.x - b.x), height: Math.abs(a.y - b.y) };
}

export function rectToScreen(frame: Frame, rect: Rect): Rect {
  return spanning(toScreen(frame, rect), toScreen(frame, { x: rect.x + rect.width, y: rect.y + rect.height }));
}

export function visibleRect(frame: Frame): Rect {
  return spanning(toCase(frame, { x: 0, y: 0 }), toCase(frame, { x: frame.width, y: frame.height }));
}

export function regionRect({ region }: ImageInfo): Rect {
  return { x: 0, y: 0, width: region.width, height: region.height };
}

export function imageRect({ region, width, height }: ImageInfo): Rect {
  return { x: -region.x, y: -region.y, width, height };
}

/** The frame nudged to put the image's corner on a whole device pixel, so that clicks match the picture. */
export function onPixelGrid(frame: Frame, image: ImageInfo): Frame {
  const corner = toScreen(frame, imageRect(image));
  const excess = (screen: number) => screen - Math.round(screen * devicePixelRatio) / devicePixelRatio;
  return {
    ...frame,
    ...toCase(frame, { x: frame.width / 2 + excess(corner.x), y: frame.height / 2 + excess(corner.y) }),
  };
}

/** The width and height that a rectangle has on screen, before scaling. */
export function turnedSize({ width, height }: Rect, turns: number): { width: number; height: number } {
  return turns % 2 ? { width: height, height: width } : { width, height };
}

/** The largest view that shows all of a rectangle in the given pane. */
export function fitting(rect: Rect, pane: Pick<Frame, "width" | "height" | "turns">): View {
  const size = turnedSize(rect, pane.turns);
  const scale = Math.min(pane.width / size.width, pane.height / size.height);
  return { x: rect.x + rect.width / 2, y: rect.y + rect.height / 2, scale };
}

export function grown(rect: Rect, by: number): Rect {
  return { x: rect.x - by, y: rect.y - by, width: rect.width + 2 * by, height: rect.height + 2 * by };
}

/** Where they do not overlap, its width or height is not positive. */
export function intersection(a: Rect, b: Rect): Rect {
  const [x, y] = [Math.max(a.x, b.x), Math.max(a.y, b.y)];
  const [right, bottom] = [Math.min(a.x + a.width, b.x + b.width), Math.min(a.y + a.height, b.y + b.height)];
  return { x, y, width: right - x, height: bottom - y };
}

export function contains(rect: Rect, { x, y }: Point): boolean {
  return x >= rect.x && y >= rect.y && x < rect.x + rect.width && y < rect.y + rect.height;
}

export function distance(a: Point, b: Point): number {
  return Math.hypot(a.x - b.x, a.y - b.y);
}

export function clamp(value: number, low: number, high: number): number {
  return Math.min(high, Math.max(low, value));
}
