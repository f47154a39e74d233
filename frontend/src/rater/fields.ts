import { fitting, grown, imageRect, intersection, regionRect, turn, turnedSize } from "../viewer";
import type { Frame, ImageInfo, View } from "../viewer";

/** Neighbouring fields share at least this much, so that every cell is whole in one of them. */
const OVERLAP_UM = 16;
/** Fields on the region's edge reach this far into the margin of context. */
const CONTEXT_UM = 10;

/** Evenly spread offsets from the middle, for windows of length `field` that cover `length`. */
function offsets(length: number, field: number, overlap: number): number[] {
  if (length <= field) return [0];
  const steps = Math.ceil((length - field) / (field - Math.min(overlap, field / 2)));
  return Array.from({ length: steps + 1 }, (_, step) => (length - field) * (step / steps - 0.5));
}

/** The fields that cover the region in a pane, as the rater sees it: from the top left, to and fro like a plough. */
export function planFields(image: ImageInfo, pane: Omit<Frame, "x" | "y">): View[] {
  const mpp = image.mpp_x!;
  const area = intersection(grown(regionRect(image), CONTEXT_UM / mpp), imageRect(image));
  const [middle, size, { scale, turns }] = [fitting(area, pane), turnedSize(area, pane.turns), pane];
  const across = offsets(size.width, pane.width / scale, OVERLAP_UM / mpp);
  return offsets(size.height, pane.height / scale, OVERLAP_UM / mpp).flatMap((y, row) =>
    (row % 2 ? across.toReversed() : across).map((x) => {
      const offset = turn({ x, y }, -turns);
      return { x: middle.x + offset.x, y: middle.y + offset.y, scale };
    }),
  );
}
