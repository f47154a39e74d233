// Which cells of the grid the rater has had on screen, sharp and at high power, in each stain.
import { intersection, rectToScreen, regionRect, Signal, visibleRect } from "../viewer";
import type { Frame, Rect, Stain, Viewer } from "../viewer";
import { tissueIsShown } from "./page";
import type { Grid, Seen } from "./types";

/** A cell counts when two looks in a row find it on screen, so racing past counts for nothing. */
const LOOK_EVERY_MS = 100;
/** The share of the screening magnification that still counts as high power. */
const NEARLY = 0.9;
/** The least share of the blend at which a stain can be judged. */
const LEAST_SHARE = 0.25;

export class Coverage {
  readonly grew = new Signal();
  private readonly bits: Record<Stain, Uint8Array>;
  private glimpsed: Record<Stain, Set<number>> = { he: new Set(), phh3: new Set() };

  constructor(
    private readonly viewer: Viewer,
    private readonly grid: Grid,
    private readonly magnification: number,
  ) {
    const bytes = Math.ceil((grid.columns * grid.rows) / 8);
    this.bits = { he: new Uint8Array(bytes), phh3: new Uint8Array(bytes) };
    setInterval(() => this.look(), LOOK_EVERY_MS);
  }

  /** The stains that can be judged on screen now. */
  get stainsShown(): Stain[] {
    const { sideBySide, opacity, image } = this.viewer;
    return image.stains.filter((stain) => sideBySide || (stain === "he" ? 1 - opacity : opacity) >= LEAST_SHARE);
  }

  get seen(): Seen {
    const encode = (bits: Uint8Array) => btoa(Array.from(bits, (byte) => String.fromCharCode(byte)).join(""));
    return { he: encode(this.bits.he), phh3: this.viewer.image.stains.includes("phh3") ? encode(this.bits.phh3) : "" };
  }

  /** Add what other visits have seen. */
  merge(seen: Seen): void {
    for (const stain of this.viewer.image.stains) {
      [...atob(seen[stain])].forEach((byte, index) => (this.bits[stain][index]! |= byte.charCodeAt(0)));
    }
    this.grew.emit();
  }

  share(stain: Stain): number {
    const cells = this.grid.columns * this.grid.rows;
    let seen = 0;
    for (let cell = 0; cell < cells; cell++) seen += +this.has(stain, cell);
    return seen / cells;
  }

  /** The first cell in a rectangle that is unseen in one of these stains. */
  firstUnseen(rect: Rect, stains: Stain[]): Rect | undefined {
    const cell = this.cellsIn(rect).find((each) => stains.some((stain) => !this.has(stain, each)));
    return cell === undefined ? undefined : this.bounds(cell);
  }

  /** Veil what is still unseen in the stains on screen. */
  paintUnseen(context: CanvasRenderingContext2D, frame: Frame): void {
    const [{ columns, rows, cell_px }, stains] = [this.grid, this.stainsShown];
    const unseen = (cell: number) => stains.some((stain) => !this.has(stain, cell));
    context.beginPath();
    for (let row = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++) {
        const start = column;
        while (column < columns && unseen(row * columns + column)) column++;
        if (column === start) continue;
        const run = { x: start * cell_px, y: row * cell_px, width: (column - start) * cell_px, height: cell_px };
        const { x, y, width, height } = rectToScreen(frame, intersection(run, regionRect(this.viewer.image)));
        context.rect(x, y, width, height);
      }
    }
    context.fillStyle = "rgb(30 34 42 / 0.6)";
    context.fill();
  }

  private has(stain: Stain, cell: number): boolean {
    return ((this.bits[stain][cell >> 3]! >> (cell & 7)) & 1) === 1;
  }

  private bounds(cell: number): Rect {
    const { cell_px, columns } = this.grid;
    const [x, y] = [(cell % columns) * cell_px, Math.floor(cell / columns) * cell_px];
    return intersection({ x, y, width: cell_px, height: cell_px }, regionRect(this.viewer.image));
  }

  /** The cells whose centres lie in a rectangle. */
  private cellsIn(rect: Rect): number[] {
    const [{ cell_px, columns, rows }, { region }] = [this.grid, this.viewer.image];
    const along = (start: number, length: number, count: number, end: number) =>
      Array.from({ length: count }, (_, index) => index).filter((index) => {
        const centre = (index * cell_px + Math.min(end, (index + 1) * cell_px)) / 2;
        return centre >= start && centre <= start + length;
      });
    const inColumns = along(rect.x, rect.width, columns, region.width);
    return along(rect.y, rect.height, rows, region.height).flatMap((row) =>
      inColumns.map((column) => row * columns + column),
    );
  }

  private look(): void {
    const { viewer, glimpsed } = this;
    this.glimpsed = { he: new Set(), phh3: new Set() };
    if (!tissueIsShown() || viewer.magnification < NEARLY * this.magnification) return;
    const visible = visibleRect(viewer.frame);
    let grew = false;
    for (const stain of this.stainsShown) {
      for (const cell of this.cellsIn(visible)) {
        if (this.has(stain, cell) || !viewer.isSharp(intersection(this.bounds(cell), visible))) continue;
        this.glimpsed[stain].add(cell);
        if (!glimpsed[stain].has(cell)) continue;
        this.bits[stain][cell >> 3]! |= 1 << (cell & 7);
        grew = true;
      }
    }
    if (grew) this.grew.emit();
  }
}
