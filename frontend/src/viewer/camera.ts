// Where the viewer looks. OpenSeadragon turns gestures into an animated viewport; this is the one module that knows it.
// Tiles are left to the tile store, which can load ahead and knows which of them were really shown.
import OpenSeadragon from "openseadragon";
import { clamp, distance, fitting, imageRect, nativeMagnification, onPixelGrid } from "./geometry";
import type { Frame, ImageInfo, Point, View } from "./geometry";
import { Signal } from "./signal";

/** Screen pixels that a pointer may slip during a click or tap. */
const SLIP: Record<string, number> = { mouse: 5, pen: 8, touch: 12 };
const HIGHEST_MAGNIFICATION = 160;
const HIGHEST_SCALE = 4;
const ZOOM_PER_WHEEL_PIXEL = 0.0022;
/** Browsers report a trackpad's pinch as a slow wheel with the control key. */
const ZOOM_PER_PINCH_PIXEL = 0.01;
const PIXELS_PER_WHEEL_LINE = 33;

/** A pointer's place in the pane that it is over. */
export interface PanePoint extends Point {
  pane: number;
}

export interface Press {
  screen: PanePoint;
  /** What was on screen when the pointer went down. */
  frame: Frame;
  /** A right click, or a pen's barrel button or eraser. */
  secondary: boolean;
  event: PointerEvent;
}

export class Camera {
  readonly moved = new Signal();
  readonly tapped = new Signal<Press>();
  readonly hovered = new Signal<PanePoint | null>();
  private readonly osd: OpenSeadragon.Viewer;
  private readonly resizes = new ResizeObserver(() => this.layOut(this.panes));
  private panes = 1;
  private size = { width: 1, height: 1 };
  private press: Press | null = null;

  constructor(
    private readonly element: HTMLElement,
    private readonly image: ImageInfo,
    private readonly turns: number,
  ) {
    const gestures = { clickToZoom: false, dblClickToZoom: false, dblClickDragToZoom: false, flickEnabled: false };
    this.osd = OpenSeadragon({
      element,
      drawer: "html",
      showNavigationControl: false,
      keyboardNavEnabled: false,
      autoResize: false,
      degrees: 90 * turns,
      animationTime: matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 0.25,
      gestureSettingsMouse: gestures,
      gestureSettingsPen: gestures,
      gestureSettingsTouch: gestures,
      gestureSettingsUnknown: gestures,
      preserveViewport: true,
    } as OpenSeadragon.Options);
    // OpenSeadragon animates only while it holds an image. This one has no tiles, and makes its units case pixels.
    const { x, y, width } = imageRect(image);
    const tileSource = { width, height: image.height, tileSize: width, getTileUrl: () => "", tileExists: () => false };
    this.osd.addTiledImage({ tileSource, x, y, width, opacity: 0 });
    this.osd.canvas.removeAttribute("tabindex");
    this.osd.addHandler("viewport-change", () => this.moved.emit());
    this.handleGestures();
    this.layOut(1);
    this.resizes.observe(element);
  }

  /** What one pane shows now. */
  get frame(): Frame {
    return onPixelGrid({ ...this.view(true), ...this.size, turns: this.turns }, this.image);
  }

  /** Where the running animation ends. */
  get target(): View {
    return this.view(false);
  }

  goTo(view: View, animate: boolean): void {
    const { viewport } = this.osd;
    const { x, y, width, height } = imageRect(this.image);
    viewport.zoomTo(this.allowed(view.scale) / this.size.width, undefined, !animate);
    viewport.panTo(new OpenSeadragon.Point(clamp(view.x, x, x + width), clamp(view.y, y, y + height)), !animate);
  }

  /** Split the element into panes side by side, keeping the centre and the scale. */
  layOut(panes: number): void {
    const { clientWidth, clientHeight } = this.element;
    if (!clientWidth || !clientHeight) return;
    const [view, size] = [this.target, { width: Math.floor(clientWidth / panes), height: clientHeight }];
    this.panes = panes;
    if (size.width === this.size.width && size.height === this.size.height) return;
    const wasHidden = this.size.width === 1;
    this.size = size;
    this.osd.viewport.resize(new OpenSeadragon.Point(size.width, size.height), false);
    this.goTo(wasHidden ? fitting(imageRect(this.image), this.frame) : view, false);
    this.moved.emit();
  }

  destroy(): void {
    this.resizes.disconnect();
    this.osd.destroy();
  }

  private view(current: boolean): View {
    const { viewport } = this.osd;
    const { x, y } = viewport.getCenter(current);
    return { x, y, scale: viewport.getZoom(current) * this.size.width };
  }

  private allowed(scale: number): number {
    const whole = fitting(imageRect(this.image), { ...this.size, turns: this.turns }).scale;
    const highest = this.image.mpp_x ? HIGHEST_MAGNIFICATION / nativeMagnification(this.image) : 0;
    return clamp(scale, Math.min(0.7 * whole, 0.25), Math.max(HIGHEST_SCALE, highest, whole));
  }

  private inPane({ x, y }: Point): PanePoint {
    const pane = clamp(Math.floor(x / this.size.width), 0, this.panes - 1);
    return { x: x - pane * this.size.width, y, pane };
  }

  private locate(event: MouseEvent): PanePoint {
    const { left, top } = this.element.getBoundingClientRect();
    // The browser draws the panes on whole device pixels, wherever the layout puts them.
    const drawnAt = (laidOut: number) => Math.round(laidOut * devicePixelRatio) / devicePixelRatio;
    return this.inPane({ x: event.clientX - drawnAt(left), y: event.clientY - drawnAt(top) });
  }

  /** Zoom so that the tissue under `screen` stays there. */
  private zoomAbout(screen: Point, factor: number): void {
    const { x, y, scale } = this.target;
    const fixed = this.osd.viewport.pointFromPixel(new OpenSeadragon.Point(screen.x, screen.y), false);
    const kept = scale / this.allowed(scale * factor);
    this.goTo({ x: fixed.x + (x - fixed.x) * kept, y: fixed.y + (y - fixed.y) * kept, scale: scale / kept }, false);
  }

  /** Move the tissue with the pointer. */
  private dragBy(delta: OpenSeadragon.Point): void {
    const { x, y, scale } = this.target;
    const moved = this.osd.viewport.deltaPointsFromPixels(delta, false);
    this.goTo({ x: x - moved.x, y: y - moved.y, scale }, false);
  }

  private handleGestures(): void {
    const { element, osd } = this;
    const first = { capture: true };
    let slipped = new OpenSeadragon.Point(0, 0);

    // A press stays a tap, however slow, until it slips too far or a second finger joins it.
    const down = (event: PointerEvent) => {
      const secondary = event.button === 2 || event.button === 5 || event.ctrlKey;
      const taps = event.isPrimary && (event.button === 0 || secondary);
      this.press = taps ? { screen: this.locate(event), frame: this.frame, secondary, event } : null;
      slipped = new OpenSeadragon.Point(0, 0);
    };
    const move = (event: PointerEvent) => {
      const [press, screen] = [this.press, this.locate(event)];
      const own = press?.event.pointerId === event.pointerId;
      if (own && distance(press.screen, screen) > (SLIP[event.pointerType] ?? SLIP.mouse!)) this.press = null;
      this.hovered.emit(event.pointerType === "touch" ? null : screen);
    };
    const up = (event: PointerEvent) => {
      move(event);
      const press = this.press;
      this.press = null;
      if (press?.event.pointerId === event.pointerId) this.tapped.emit(press);
    };
    element.addEventListener("pointerdown", down, first);
    element.addEventListener("pointermove", move, first);
    element.addEventListener("pointerup", up, first);
    element.addEventListener("pointercancel", () => (this.press = null), first);
    element.addEventListener("pointerleave", () => this.hovered.emit(null));
    element.addEventListener("contextmenu", (event) => event.preventDefault());

    osd.addHandler("canvas-drag", (event) => {
      event.preventDefaultAction = true;
      slipped = slipped.plus(event.delta);
      if (this.press) return;
      this.dragBy(slipped);
      slipped = new OpenSeadragon.Point(0, 0);
    });
    osd.addHandler("canvas-drag-end", (event) => Object.assign(event, { preventDefaultAction: true }));
    osd.addHandler("canvas-pinch", (event) => {
      Object.assign(event, { preventDefaultPanAction: true, preventDefaultZoomAction: true });
      this.dragBy(event.center.minus(event.lastCenter));
      if (event.lastDistance) this.zoomAbout(this.inPane(event.center), event.distance / event.lastDistance);
    });

    // OpenSeadragon takes each wheel event for a full notch, which makes a trackpad race.
    const wheel = (event: WheelEvent) => {
      event.preventDefault();
      event.stopPropagation();
      const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_WHEEL_LINE);
      const amount = clamp(-pixels * (event.ctrlKey ? ZOOM_PER_PINCH_PIXEL : ZOOM_PER_WHEEL_PIXEL), -0.4, 0.4);
      this.zoomAbout(this.locate(event), Math.exp(amount));
    };
    element.addEventListener("wheel", wheel, { capture: true, passive: false });
  }
}
