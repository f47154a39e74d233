// Fetches, decodes and keeps tiles. One store feeds the panes, the minimap and crops, so a tile is decoded once.
import { clamp, type ImageInfo, type Rect, type Stain } from "./geometry";
import { Signal } from "./signal";

export interface Tile {
  stain: Stain;
  level: number;
  column: number;
  row: number;
}

/** Browsers open six connections to a server; one stays free, so that saving never queues behind tiles. */
const PARALLEL_FETCHES = 5;
/** Tiles kept beyond those that are wanted, at about a megabyte each. */
const SPARE_TILES = 160;
const TIMEOUT_MS = 30_000;
const FIRST_RETRY_MS = 400;
const LONGEST_RETRY_MS = 5000;

function path({ stain, level, column, row }: Tile): string {
  return `${stain}/${level}/${column}_${row}.jpg`;
}

export class TileStore {
  /** A tile has arrived or failed. */
  readonly changed = new Signal<Tile>();
  /** The server answered with this error status. */
  readonly refused = new Signal<number>();

  /** In order of last use. */
  private readonly bitmaps = new Map<string, ImageBitmap>();
  private readonly failures = new Map<string, { count: number; resting: boolean }>();
  private readonly fetching = new Set<string>();
  private readonly wishes = new Map<object, Tile[]>();
  private readonly closing = new AbortController();

  constructor(readonly image: ImageInfo) {}

  /** The coarsest level that is still sharp at this many screen pixels for a case pixel. */
  levelFor(scale: number): number {
    return clamp(Math.floor(0.2 - Math.log2(scale * devicePixelRatio)), 0, this.image.levels - 1);
  }

  /** The tiles under a rectangle of the case. */
  covering(stain: Stain, level: number, rect: Rect): Tile[] {
    const { region, width, height, tile_size } = this.image;
    const span = tile_size * 2 ** level;
    const [left, top] = [Math.max(0, rect.x + region.x), Math.max(0, rect.y + region.y)];
    const right = Math.min(width, rect.x + region.x + rect.width);
    const bottom = Math.min(height, rect.y + region.y + rect.height);
    const tiles: Tile[] = [];
    if (left >= right || top >= bottom) return tiles;
    for (let row = Math.floor(top / span); row * span < bottom; row++) {
      for (let column = Math.floor(left / span); column * span < right; column++) {
        tiles.push({ stain, level, column, row });
      }
    }
    return tiles;
  }

  /** The rectangle of the case that a tile shows. */
  bounds({ level, column, row }: Tile): Rect {
    const { region, width, height, tile_size } = this.image;
    const span = tile_size * 2 ** level;
    return {
      x: column * span - region.x,
      y: row * span - region.y,
      width: Math.min(span, width - column * span),
      height: Math.min(span, height - row * span),
    };
  }

  get(tile: Tile): ImageBitmap | undefined {
    return this.bitmaps.get(path(tile));
  }

  hasFailed(tile: Tile): boolean {
    return this.failures.has(path(tile));
  }

  /** Replace what `owner` wants, most urgent first. Wanted tiles are fetched, retried and never dropped. */
  want(owner: object, tiles: Tile[]): void {
    if (tiles.length) this.wishes.set(owner, tiles);
    else this.wishes.delete(owner);
    for (const key of tiles.map(path)) {
      const bitmap = this.bitmaps.get(key);
      if (bitmap && this.bitmaps.delete(key)) this.bitmaps.set(key, bitmap);
    }
    this.fetchMore();
  }

  /** Forget every pixel and fetch no more. */
  close(): void {
    this.closing.abort();
    for (const bitmap of this.bitmaps.values()) bitmap.close();
    this.bitmaps.clear();
    this.failures.clear();
  }

  private wanted(): Tile[] {
    return [...this.wishes.values()].flat();
  }

  private fetchMore(): void {
    if (this.closing.signal.aborted) return;
    for (const tile of this.wanted()) {
      if (this.fetching.size >= PARALLEL_FETCHES) return;
      const key = path(tile);
      if (!this.bitmaps.has(key) && !this.fetching.has(key) && !this.failures.get(key)?.resting) void this.load(tile);
    }
  }

  private async load(tile: Tile): Promise<void> {
    const key = path(tile);
    this.fetching.add(key);
    const bitmap = await this.download(key).catch(() => null);
    this.fetching.delete(key);
    if (this.closing.signal.aborted) return bitmap?.close();
    if (bitmap) {
      this.bitmaps.set(key, bitmap);
      this.failures.delete(key);
      this.dropOldest();
    } else {
      this.retryLater(key);
    }
    this.changed.emit(tile);
    this.fetchMore();
  }

  private async download(key: string): Promise<ImageBitmap | null> {
    const response = await fetch(`${this.image.tiles_url}/${key}`, {
      // A damaged answer may lie in the browser's cache.
      cache: this.failures.has(key) ? "reload" : "default",
      signal: AbortSignal.any([this.closing.signal, AbortSignal.timeout(TIMEOUT_MS)]),
    });
    if (response.ok) return createImageBitmap(await response.blob());
    this.refused.emit(response.status);
    return null;
  }

  private retryLater(key: string): void {
    const failure = { count: (this.failures.get(key)?.count ?? 0) + 1, resting: true };
    this.failures.set(key, failure);
    const wake = () => {
      failure.resting = false;
      this.fetchMore();
    };
    setTimeout(wake, Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** (failure.count - 1)));
  }

  private dropOldest(): void {
    if (this.bitmaps.size <= SPARE_TILES) return;
    const wanted = new Set(this.wanted().map(path));
    for (const [key, bitmap] of this.bitmaps) {
      if (this.bitmaps.size <= wanted.size + SPARE_TILES) return;
      if (!wanted.has(key) && this.bitmaps.delete(key)) bitmap.close();
    }
  }
}
