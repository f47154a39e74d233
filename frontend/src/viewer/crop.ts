import { freshContext } from "./dom";
import type { Frame, Stain } from "./geometry";
import type { TileStore } from "./tiles";
import { paintTissue, tilesInView } from "./tissue";

/** Paint one stain of a small frame on a canvas as its tiles arrive. Returns a function that gives up waiting. */
export function paintCrop(canvas: HTMLCanvasElement, store: TileStore, frame: Frame, stain: Stain): () => void {
  const tiles = tilesInView(store, frame, stain);
  const isSharp = () => tiles.every((tile) => store.get(tile));
  const stopListening = store.changed.on((tile) => {
    const isOwn = tiles.some((own) => own.stain === tile.stain && own.column === tile.column && own.row === tile.row);
    // A crop that is being got ready off the page is painted once, with all its tiles.
    if (isOwn && (canvas.isConnected || isSharp())) paint();
  });
  function stop(): void {
    stopListening();
    store.want(canvas, []);
  }
  function paint(): void {
    paintTissue(freshContext(canvas, frame.width, frame.height), store, frame, [{ stain, opacity: 1 }]);
    const sharp = isSharp();
    canvas.dataset.tiles = sharp ? "sharp" : "loading";
    if (sharp) stop();
  }
  store.want(canvas, tiles);
  paint();
  return stop;
}
