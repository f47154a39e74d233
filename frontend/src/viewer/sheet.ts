import { freshContext, make } from "./dom";
import { grown, intersection, toScreen, visibleRect, type Frame, type Point, type Rect } from "./geometry";

/** How far beyond the pane a sheet is painted, and tiles are loaded, for panning. In screen pixels. */
export const RESERVE = 200;
/** Screen pixels below which a shift is only rounding. */
const SAME = 1e-6;

type Painter = (context: CanvasRenderingContext2D, frame: Frame) => void;

/** Where `earlier`'s middle lies in `frame`, from its middle; null unless the one is the other panned a little. */
function shiftBetween(earlier: Frame | null, frame: Frame): Point | null {
  if (!earlier || Math.abs(earlier.scale / frame.scale - 1) > 1e-9) return null;
  if (earlier.width !== frame.width || earlier.height !== frame.height) return null;
  const { x, y } = toScreen(frame, earlier);
  const shift = { x: x - frame.width / 2, y: y - frame.height / 2 };
  return Math.max(Math.abs(shift.x), Math.abs(shift.y)) <= RESERVE ? shift : null;
}

/**
 * A canvas in a pane. During a pan it is painted larger than the pane and then slid, so that a frame costs the same
 * with any number of tiles and marks, also without a graphics card.
 */
export class Sheet {
  readonly canvas: HTMLCanvasElement;
  private painted: { frame: Frame; reserve: number; ratio: number } | null = null;
  private shown: Frame | null = null;

  constructor(className: string) {
    this.canvas = make("canvas", className);
  }

  /** Whether any of this part of the case lies on the canvas. */
  holds(rect: Rect): boolean {
    if (!this.painted) return false;
    const { frame, reserve } = this.painted;
    const { width, height } = intersection(rect, grown(visibleRect(frame), reserve / frame.scale));
    return width > 0 && height > 0;
  }

  /** `stale` says that what `paint` draws has changed. */
  show(frame: Frame, stale: boolean, paint: Painter): void {
    const [{ painted }, ratio] = [this, devicePixelRatio];
    const step = shiftBetween(this.shown, frame);
    const shift = !stale && painted?.ratio === ratio ? shiftBetween(painted.frame, frame) : null;
    this.shown = frame;
    if (shift && Math.max(Math.abs(shift.x), Math.abs(shift.y)) <= painted!.reserve + SAME) {
      this.place(shift.x - painted!.reserve, shift.y - painted!.reserve);
      return;
    }
    const reserve =
      step && (Math.hypot(step.x, step.y) > SAME || painted?.reserve) ? Math.floor(RESERVE * ratio) / ratio : 0;
    const [width, height] = [frame.width + 2 * reserve, frame.height + 2 * reserve];
    this.painted = { frame, reserve, ratio };
    this.place(-reserve, -reserve);
    paint(freshContext(this.canvas, width, height), { ...frame, width, height });
  }

  private place(x: number, y: number): void {
    this.canvas.style.translate = `${x.toFixed(4)}px ${y.toFixed(4)}px`;
  }
}
