// Paints the gallery's crops from the cases' tiles.
import { byId, pageData } from "../slides/page";
import { paintCrop, TileStore, type ImageInfo, type Stain } from "../viewer";

const CROP_UM = 40;
/** In screen pixels. The style sheet fits each crop to its card. */
const CROP_SIDE = 160;

let stores: TileStore[] = [];

function paintCrops(): void {
  for (const store of stores) store.close();
  const images = Object.entries(pageData<Record<string, ImageInfo>>() ?? {});
  stores = images.map(([caseId, image]) => {
    const store = new TileStore(image);
    const view = { scale: (CROP_SIDE * image.mpp_x!) / CROP_UM, width: CROP_SIDE, height: CROP_SIDE, turns: 0 };
    for (const card of document.querySelectorAll<HTMLElement>(`[data-case="${caseId}"]`)) {
      const frame = { ...view, x: Number(card.dataset.x), y: Number(card.dataset.y) };
      for (const canvas of card.querySelectorAll("canvas")) paintCrop(canvas, store, frame, canvas.dataset.stain as Stain);
    }
    return store;
  });
}

paintCrops();
// The gallery is replaced when a newer analysis is done.
new MutationObserver((changes) => {
  if (changes.some(({ addedNodes }) => [...addedNodes].includes(byId("gallery")))) paintCrops();
}).observe(byId("gallery").parentElement!, { childList: true });
