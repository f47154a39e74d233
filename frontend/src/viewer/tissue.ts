// Paints tiles. Every stain goes through the same arithmetic, so the overlay cannot drift from the H&E.
import { imageRect, rectToScreen, regionRect, STAIN_NAMES, turn, visibleRect } from "./geometry";
import type { Frame, Rect, Stain } from "./geometry";
import type { Tile, TileStore } from "./tiles";

export interface Layer {
  stain: Stain;
  opacity: number;
}

/** The layers that show the PHH3 over the H&E at this opacity. */
export function blend(opacity: number): Layer[] {
  const layers: Layer[] = opacity < 1 ? [{ stain: "he", opacity: 1 }] : [];
  return opacity > 0 ? [...layers, { stain: "phh3", opacity }] : layers;
}

export function tilesInView(store: TileStore, frame: Frame, stain: Stain): Tile[] {
  return store.covering(stain, store.levelFor(frame.scale), visibleRect(frame));
}

/** Paint a frame on a context in device pixels. A tile that has not arrived is filled from other levels. */
export function paintTissue(context: CanvasRenderingContext2D, store: TileStore, frame: Frame, layers: Layer[]): void {
  const zoom = frame.scale * devicePixelRatio;
  const middle = { x: (frame.width * devicePixelRatio) / 2, y: (frame.height * devicePixelRatio) / 2 };
  const origin = turn(middle, -frame.turns);
  // Tiles meet on whole device pixels, so there are no seams. The image's far edges meet nothing, and stay exact.
  const { x, y, width, height } = imageRect(store.image);
  const snap = (device: number, exact: boolean) => (exact ? device : Math.round(device));
  const deviceX = (caseX: number) => snap(origin.x + (caseX - frame.x) * zoom, caseX === x + width);
  const deviceY = (caseY: number) => snap(origin.y + (caseY - frame.y) * zoom, caseY === y + height);

  function paintFromItselfOrAbove(tile: Tile): void {
    const part = store.bounds(tile);
    for (let level = tile.level; level < store.image.levels; level++) {
      const up = level - tile.level;
      const source = { stain: tile.stain, level, column: tile.column >> up, row: tile.row >> up };
      const bitmap = store.get(source);
      if (!bitmap) continue;
      const [whole, step] = [store.bounds(source), 2 ** level];
      const [left, top] = [deviceX(part.x), deviceY(part.y)];
      context.drawImage(
        bitmap,
        (part.x - whole.x) / step,
        (part.y - whole.y) / step,
        part.width / step,
        part.height / step,
        left,
        top,
        deviceX(part.x + part.width) - left,
        deviceY(part.y + part.height) - top,
      );
      return;
    }
  }

  const missing: Tile[] = [];
  const [across, down] = [turn({ x: 1, y: 0 }, frame.turns), turn({ x: 0, y: 1 }, frame.turns)];
  context.save();
  context.transform(across.x, across.y, down.x, down.y, 0, 0);
  for (const { stain, opacity } of layers) {
    context.globalAlpha = opacity;
    for (const tile of tilesInView(store, frame, stain)) {
      const finer =
        store.get(tile) || tile.level === 0 ? [] : store.covering(stain, tile.level - 1, store.bounds(tile));
      (finer.some((each) => store.get(each)) ? finer : [tile]).forEach(paintFromItselfOrAbove);
      if (store.hasFailed(tile)) missing.push(tile);
    }
  }
  context.restore();

  context.save();
  context.scale(devicePixelRatio, devicePixelRatio);
  dimMargin(context, store, frame);
  for (const tile of missing) paintMissing(context, rectToScreen(frame, store.bounds(tile)), frame, tile.stain);
  context.restore();
}

function dimMargin(context: CanvasRenderingContext2D, { image }: TileStore, frame: Frame): void {
  if (image.region.width === image.width && image.region.height === image.height) return;
  const { x, y, width, height } = rectToScreen(frame, regionRect(image));
  context.globalCompositeOperation = "source-atop";
  context.beginPath();
  context.rect(0, 0, frame.width + 1, frame.height + 1);
  context.rect(x, y, width, height);
  context.fillStyle = "rgb(20 23 28 / 0.32)";
  context.fill("evenodd");
  context.strokeStyle = "rgb(20 23 28 / 0.8)";
  context.strokeRect(x - 0.5, y - 0.5, width + 1, height + 1);
  context.globalCompositeOperation = "source-over";
}

/** A blurred stand-in could pass for tissue without figures, so a failed tile is covered and named. */
function paintMissing(context: CanvasRenderingContext2D, screen: Rect, frame: Frame, stain: Stain): void {
  const [left, top] = [Math.max(0, screen.x), Math.max(0, screen.y)];
  const width = Math.min(frame.width, screen.x + screen.width) - left;
  const height = Math.min(frame.height, screen.y + screen.height) - top;
  context.fillStyle = "#4a505a";
  context.fillRect(left, top, width, height);
  context.strokeStyle = context.fillStyle = "#ffffff";
  context.strokeRect(screen.x + 0.5, screen.y + 0.5, screen.width - 1, screen.height - 1);
  context.font = "14px system-ui, sans-serif";
  context.textAlign = "center";
  context.fillText(`${STAIN_NAMES[stain]} missing, retrying`, left + width / 2, top + height / 2, width);
}
