// Crops of the coming candidates, painted before they are needed, so that showing the next is only a swap.
import { make, nativeMagnification, paintCrop } from "../viewer";
import type { Candidate } from "./queue";

/** 80x on a crop of 512 screen pixels, which is 64 µm. */
const MAGNIFICATION = 80;
const SIDE = 512;
const PAINT_AHEAD_AFTER_MS = 60;

interface Crop {
  element: HTMLElement;
  stops: (() => void)[];
}

export function keyOf({ part, id }: Candidate): string {
  return `${part.image.tiles_url} ${id}`;
}

function paint({ x, y, part: { image, tiles, quarter_turns } }: Candidate): Crop {
  const scale = MAGNIFICATION / nativeMagnification(image);
  const frame = { x, y, scale, width: SIDE, height: SIDE, turns: quarter_turns };
  const canvases = image.stains.map(() => make("canvas", ""));
  const stops = canvases.map((canvas, index) => paintCrop(canvas, tiles, frame, image.stains[index]!));
  return { element: make("div", "", ...canvases.map((canvas) => make("span", "crop", canvas))), stops };
}

export class Crops {
  private readonly crops = new Map<string, Crop>();
  private later = 0;

  constructor(private readonly element: HTMLElement) {}

  /** Whether the crop on screen has fully loaded. */
  get isSharp(): boolean {
    return this.element.childElementCount > 0 && !this.element.querySelector("[data-tiles=loading]");
  }

  /** Show the first, if any, and keep the others ready. */
  show(present: Candidate | undefined, others: Candidate[]): void {
    const wanted = new Map((present ? [present, ...others] : others).map((each) => [keyOf(each), each]));
    for (const [key, crop] of this.crops) {
      if (wanted.has(key)) continue;
      for (const stop of crop.stops) stop();
      this.crops.delete(key);
    }
    const key = present ? keyOf(present) : "";
    if (present && !this.crops.has(key)) this.crops.set(key, paint(present));
    if (this.element.dataset.candidate !== key) {
      this.element.replaceChildren(...(present ? [this.crops.get(key)!.element] : []));
      this.element.dataset.candidate = key;
    }
    clearTimeout(this.later);
    // After the frame that shows this one.
    this.later = setTimeout(() => {
      for (const [key, candidate] of wanted) if (!this.crops.has(key)) this.crops.set(key, paint(candidate));
    }, PAINT_AHEAD_AFTER_MS);
  }
}
