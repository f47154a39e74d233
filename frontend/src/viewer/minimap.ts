import { freshContext, make } from "./dom";
import { fitting, imageRect, rectToScreen, toCase, turnedSize, visibleRect, type Frame } from "./geometry";
import { blend, paintTissue, tilesInView } from "./tissue";
import type { Decoration, Viewer } from "./viewer";

/** The whole H&E in small, with a box around what the viewer shows. A click or drag goes there. */
export class Minimap {
  readonly element: HTMLElement;
  private readonly canvas = make("canvas", "");
  private readonly frame: Frame;
  private waiting = false;

  /** It fits a square of `side` screen pixels. Call `repaint` when what `decoration` draws has changed. */
  constructor(
    private readonly viewer: Viewer,
    side = 200,
    private readonly decoration?: Decoration,
  ) {
    const [whole, { turns }] = [imageRect(viewer.image), viewer.frame];
    const view = fitting(whole, { width: side, height: side, turns });
    const { width, height } = turnedSize(whole, turns);
    this.frame = { ...view, width: width * view.scale, height: height * view.scale, turns };
    const box = make("div", "viewer-minimap-box");
    this.element = make("div", "viewer-minimap", this.canvas, box);
    this.element.role = "img";
    this.element.ariaLabel = "Overview of the whole image";

    const level = viewer.tiles.levelFor(view.scale);
    viewer.tiles.want(this, tilesInView(viewer.tiles, this.frame, "he"));
    viewer.tiles.changed.on((tile) => tile.stain === "he" && tile.level === level && this.repaint());
    viewer.painted.on((frame) => {
      const { x, y, width, height } = rectToScreen(this.frame, visibleRect(frame));
      Object.assign(box.style, { translate: `${x}px ${y}px`, width: `${width}px`, height: `${height}px` });
    });
    this.canvas.addEventListener("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.follow(event);
    });
    this.canvas.addEventListener("pointermove", (event) => {
      if (this.canvas.hasPointerCapture(event.pointerId)) this.follow(event);
    });
    this.repaint();
  }

  repaint(): void {
    if (this.waiting) return;
    this.waiting = true;
    requestAnimationFrame(() => {
      this.waiting = false;
      const context = freshContext(this.canvas, this.frame.width, this.frame.height);
      paintTissue(context, this.viewer.tiles, this.frame, blend(0));
      context.scale(devicePixelRatio, devicePixelRatio);
      this.decoration?.(context, this.frame);
    });
  }

  private follow(event: PointerEvent): void {
    this.viewer.goTo(toCase(this.frame, { x: event.offsetX, y: event.offsetY }));
  }
}
