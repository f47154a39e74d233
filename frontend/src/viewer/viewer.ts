// The deep-zoom viewer that every page uses. It shows what it is given and reports taps; it knows nothing of studies.
import { Camera, type PanePoint } from "./camera";
import { make } from "./dom";
import { distance, fitting, grown, imageRect, nativeMagnification, regionRect, STAIN_NAMES } from "./geometry";
import { toCase, turn, visibleRect } from "./geometry";
import type { Frame, ImageInfo, Point, Rect, Stain, View } from "./geometry";
import { markRadius, paintMarks, type ViewerMark } from "./marks";
import { RESERVE, Sheet } from "./sheet";
import { Signal } from "./signal";
import { TileStore, type Tile } from "./tiles";
import { blend, paintTissue, type Layer } from "./tissue";

export interface Tap extends Point {
  /** A right click, or a pen's barrel button or eraser. */
  secondary: boolean;
  event: PointerEvent;
}

/** Draws in screen pixels. Place things with `toScreen` or `rectToScreen`: the drawing slides with the tissue. */
export type Decoration = (context: CanvasRenderingContext2D, frame: Frame) => void;

type Part = "tissue" | "marks";

/** While a view is loading, the tiles that arrive within this time are painted together. */
const GATHERING_MS = 150;
const ARROW_STEP = 0.25;
const ARROWS: Record<string, Point> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

class Pane {
  readonly tissue = new Sheet("viewer-tissue");
  readonly marks = new Sheet("viewer-marks");
  readonly cursor = make("div", "viewer-cursor");
  readonly element: HTMLElement;

  constructor(stain: Stain) {
    const title = make("span", "viewer-title", STAIN_NAMES[stain]);
    this.element = make("div", "viewer-pane", this.tissue.canvas, this.marks.canvas, this.cursor, title);
  }
}

export class Viewer<Mark extends ViewerMark = ViewerMark> {
  /** A click or tap that was no drag, in case pixels, in either pane. It may lie outside the region. */
  readonly tapped = new Signal<Tap>();
  /** The case pixel under the mouse or pen; null when it leaves. */
  readonly hovered = new Signal<Point | null>();
  /** The tissue was painted: the view or the overlay changed, or a tile arrived. */
  readonly painted = new Signal<Frame>();
  readonly tiles: TileStore;

  private readonly camera: Camera;
  private readonly panes = [new Pane("he"), new Pane("phh3")];
  private readonly decorations: Decoration[] = [];
  private shownMarks: readonly Mark[] = [];
  private overlayOpacity = 0;
  private split = false;
  private comingViews: View[] = [];
  private pointerOnScreen: PanePoint | null = null;
  private stale = { tissue: false, marks: false };
  /** Tiles that have arrived since the last painting, and the timer for the next. */
  private readonly unpainted = new Set<ImageBitmap | undefined>();
  private gathering = 0;
  private destroyed = false;

  /** Fills `element`, which needs a height, and shows the whole image. `quarterTurns` turns the view clockwise. */
  constructor(
    readonly element: HTMLElement,
    readonly image: ImageInfo,
    quarterTurns = 0,
  ) {
    const gestures = make("div", "viewer-gestures");
    element.classList.add("viewer");
    element.prepend(...this.panes.map((pane) => pane.element), gestures);
    element.tabIndex = 0;
    element.role = "application";
    element.ariaLabel ??= "Tissue. The arrow keys move it, plus and minus zoom.";
    element.addEventListener("keydown", (event) => event.target === element && this.navigate(event));
    gestures.addEventListener("pointerdown", () => element.focus({ preventScroll: true }), { capture: true });

    this.tiles = new TileStore(image);
    this.tiles.changed.on((tile) => this.shows(tile) && this.showArrival(tile));
    this.camera = new Camera(gestures, image, quarterTurns);
    this.camera.moved.on(() => this.paint(true));
    this.camera.tapped.on(({ frame, screen, secondary, event }) => {
      this.tapped.emit({ ...toCase(frame, screen), secondary, event });
    });
    this.camera.hovered.on((screen) => this.followPointer(screen));
    this.repaint("tissue", "marks");
  }

  /** What a pane shows now. */
  get frame(): Frame {
    return this.camera.frame;
  }

  /** The objective's power, such as 40; with no known resolution, screen pixels for a case pixel. */
  get magnification(): number {
    return this.frame.scale * nativeMagnification(this.image);
  }

  scaleAt(magnification: number): number {
    return magnification / nativeMagnification(this.image);
  }

  /** Go to a point, a scale or both. */
  goTo(view: Partial<View>, animate = false): void {
    const { x, y, scale } = this.camera.target;
    this.camera.goTo({ x: view.x ?? x, y: view.y ?? y, scale: view.scale ?? scale }, animate);
  }

  fit(rect: Rect = imageRect(this.image), animate = false): void {
    this.goTo(fitting(rect, this.frame), animate);
  }

  /** Load these views in every stain, so that going there is instant. */
  loadAhead(views: View[]): void {
    this.comingViews = views;
    this.wantTiles();
  }

  /** Move or zoom for an arrow, plus or minus key, and say whether it was one. */
  navigate(event: KeyboardEvent): boolean {
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return false;
    const [{ x, y, scale }, { width, height, turns }] = [this.camera.target, this.frame];
    const arrow = ARROWS[event.key];
    if (arrow) {
      const share = (event.shiftKey ? ARROW_STEP / 25 : ARROW_STEP) / scale;
      const step = turn({ x: arrow.x * width * share, y: arrow.y * height * share }, -turns);
      this.goTo({ x: x + step.x, y: y + step.y }, true);
    } else if (["+", "=", "-"].includes(event.key)) {
      this.goTo({ scale: scale * Math.SQRT2 ** (event.key === "-" ? -1 : 1) }, true);
    } else {
      return false;
    }
    event.preventDefault();
    return true;
  }

  /** The PHH3's opacity over the H&E, 0 to 1. It stays 0 for an image without PHH3. */
  get opacity(): number {
    return this.overlayOpacity;
  }

  set opacity(opacity: number) {
    this.overlayOpacity = this.image.stains.includes("phh3") ? opacity : 0;
    this.repaint("tissue");
  }

  /** H&E on the left and PHH3 on the right, with a linked cursor. It stays false for an image without PHH3. */
  get sideBySide(): boolean {
    return this.split;
  }

  set sideBySide(on: boolean) {
    if (this.split === (on && this.image.stains.includes("phh3"))) return;
    this.split = !this.split;
    this.repaint("tissue", "marks");
    this.element.classList.toggle("side-by-side", this.split);
    this.camera.layOut(this.split ? 2 : 1);
  }

  /** The layers in each pane. */
  get layers(): Layer[][] {
    return this.split ? [blend(0), blend(1)] : [blend(this.overlayOpacity)];
  }

  /** Whether every tile that this part of the view needs is painted, in each stain on screen. */
  isSharp(rect: Rect): boolean {
    return this.tilesShown(rect).every((tile) => this.tiles.get(tile) && !this.unpainted.has(this.tiles.get(tile)));
  }

  get marks(): readonly Mark[] {
    return this.shownMarks;
  }

  set marks(marks: readonly Mark[]) {
    this.shownMarks = marks;
    this.repaint("marks");
  }

  /** The nearest mark whose outline holds the point. `reach` is a share of the outline's radius. */
  markAt(point: Point, reach = 1): Mark | undefined {
    const { scale } = this.frame;
    let [nearest, least] = [undefined as Mark | undefined, (reach * markRadius(this.image, scale)) / scale];
    for (const mark of this.shownMarks) {
      if (distance(mark, point) <= least) [nearest, least] = [mark, distance(mark, point)];
    }
    return nearest;
  }

  /** The case pixel under the mouse or pen. */
  get pointer(): Point | null {
    return this.pointerOnScreen && toCase(this.frame, this.pointerOnScreen);
  }

  /** Draw something of your own over the marks in each pane. Call `redecorate` when it changes. */
  decorate(decoration: Decoration): void {
    this.decorations.push(decoration);
    this.redecorate();
  }

  redecorate(): void {
    this.repaint("marks");
  }

  /** Both are 1 for the scan as it is. Marks keep their colours. */
  adjust(brightness: number, contrast: number): void {
    const filter = brightness === 1 && contrast === 1 ? "" : `brightness(${brightness}) contrast(${contrast})`;
    for (const pane of this.panes) pane.tissue.canvas.style.filter = filter;
  }

  /** Remove every pixel from the screen and from memory. */
  destroy(): void {
    this.destroyed = true;
    this.tiles.close();
    this.camera.destroy();
    this.element.replaceChildren();
  }

  private tilesShown(rect: Rect): Tile[] {
    const level = this.tiles.levelFor(this.frame.scale);
    return this.layers.flat().flatMap(({ stain }) => this.tiles.covering(stain, level, rect));
  }

  private shows(tile: Tile): boolean {
    const stainShown = this.layers.flat().some((layer) => layer.stain === tile.stain);
    return stainShown && this.panes[0]!.tissue.holds(this.tiles.bounds(tile));
  }

  /** Without a graphics card, a painting for each tile would hold up the next ones. */
  private showArrival(tile: Tile): void {
    this.unpainted.add(this.tiles.get(tile));
    if (this.tilesShown(visibleRect(this.frame)).every((one) => this.tiles.get(one))) this.repaint("tissue");
    else this.gathering ||= setTimeout(() => this.repaint("tissue"), GATHERING_MS);
  }

  private repaint(...parts: Part[]): void {
    if (!this.stale.tissue && !this.stale.marks) requestAnimationFrame(() => this.paint(false));
    for (const part of parts) this.stale[part] = true;
  }

  private paint(moved: boolean): void {
    if (this.destroyed) return;
    const [{ marks }, frame] = [this.stale, this.frame];
    const tissue = this.stale.tissue || this.unpainted.size > 0;
    this.unpainted.clear();
    clearTimeout(this.gathering);
    this.gathering = 0;
    this.stale = { tissue: false, marks: false };
    this.layers.forEach((layers, index) => {
      const pane = this.panes[index]!;
      pane.element.style.left = `${index * frame.width}px`;
      pane.element.style.width = `${frame.width}px`;
      if (moved || tissue) pane.tissue.show(frame, tissue, (on, sheet) => paintTissue(on, this.tiles, sheet, layers));
      if (moved || marks) pane.marks.show(frame, marks, (on, sheet) => this.paintMarksAndDecorations(on, sheet));
    });
    if (!moved && !tissue) return;
    this.wantTiles();
    const visible = visibleRect(frame);
    const missing = this.tilesShown(visible).some((tile) => this.tiles.hasFailed(tile));
    this.element.dataset.tiles = this.isSharp(visible) ? "sharp" : missing ? "missing" : "loading";
    this.element.dataset.frame = JSON.stringify(frame);
    this.painted.emit(frame);
  }

  private paintMarksAndDecorations(context: CanvasRenderingContext2D, frame: Frame): void {
    paintMarks(context, frame, this.shownMarks, markRadius(this.image, frame.scale));
    for (const decoration of this.decorations) {
      context.save();
      context.scale(devicePixelRatio, devicePixelRatio);
      decoration(context, frame);
      context.restore();
    }
  }

  /** In order: what is on screen, the overview that stands in for late tiles, the hidden stain, what comes next. */
  private wantTiles(): void {
    const { tiles, frame, image } = this;
    const inEveryStain = (level: number, rect: Rect) => image.stains.flatMap((s) => tiles.covering(s, level, rect));
    const [level, visible] = [tiles.levelFor(frame.scale), visibleRect(frame)];
    tiles.want(this, [
      ...this.tilesShown(visible),
      ...inEveryStain(image.levels - 1, regionRect(image)),
      ...inEveryStain(level, visible),
      ...this.comingViews.flatMap((view) =>
        inEveryStain(tiles.levelFor(view.scale), visibleRect({ ...frame, ...view })),
      ),
      ...inEveryStain(level, grown(visible, RESERVE / frame.scale)),
    ]);
  }

  private followPointer(screen: PanePoint | null): void {
    this.pointerOnScreen = screen;
    this.panes.forEach(({ cursor }, index) => {
      const linked = this.split && screen !== null && screen.pane !== index;
      cursor.classList.toggle("shown", linked);
      if (linked) cursor.style.translate = `${screen.x}px ${screen.y}px`;
    });
    this.hovered.emit(this.pointer);
  }
}
