// The candidates of a review, in order, across the reads that hold them. A verdict is a mark of its read, and is
// saved as any other. The present candidate is the first without one, so undoing is only removing a mark.
import { Refusal, type Unreachable } from "../rater/connection";
import type { Read, Status } from "../rater/read";
import { Signal, TileStore, type ImageInfo, type Point } from "../viewer";

/** What the server says when a read is opened. */
export interface Offers {
  image: ImageInfo;
  quarter_turns: number;
  candidates: (Point & { id: string })[];
}

interface Part extends Offers {
  read: Read;
  tiles: TileStore;
  /** The label of each verdict, by the candidate's id. */
  verdicts: Map<string, number>;
  /** While it is being finished, its verdicts stand. */
  finishing: Promise<void> | null;
}

export interface Candidate extends Point {
  id: string;
  part: Part;
}

/** Crops that are kept ready: some seconds of the quickest rater's work. */
const AHEAD = 12;
/** A read stays open until this many verdicts have followed it. */
const UNDO_DEPTH = 10;
const RETRY_MS = 1000;
/** Of the reads' states, the page shows the first in this order. */
const URGENCY: Status["state"][] = ["other-person", "signed-out", "rejected", "offline", "saving", "preview", "saved"];

export class Queue {
  readonly changed = new Signal();
  readonly warned = new Signal<string>();
  private parts: Part[] = [];
  private opening = false;
  private openingTrouble: Status["state"] | null = null;
  private closed = false;

  /** `judgedBefore` counts the verdicts of the reads that are not among `urls`. */
  constructor(
    private readonly urls: string[],
    private judgedBefore: number,
    private readonly open: (url: string) => Promise<[Offers, Read]>,
  ) {
    void this.openMore();
  }

  /** The present candidate and those that follow it. */
  get coming(): Candidate[] {
    const coming: Candidate[] = [];
    for (const part of this.parts) {
      if (part.finishing) continue;
      if (!part.read.content) break;
      for (const candidate of part.candidates) {
        if (part.verdicts.has(candidate.id)) continue;
        if (coming.push({ ...candidate, part }) === AHEAD) return coming;
      }
    }
    return coming;
  }

  /** The last that has a verdict, if that can still be undone. */
  get last(): Candidate | undefined {
    const part = this.parts.findLast((each) => each.verdicts.size);
    if (!part || part.finishing) return undefined;
    return { ...part.candidates.findLast(({ id }) => part.verdicts.has(id))!, part };
  }

  get judged(): number {
    return this.parts.reduce((sum, part) => sum + part.verdicts.size, this.judgedBefore);
  }

  get isAllJudged(): boolean {
    return !this.urls.length && !this.closed && this.parts.every(isJudged);
  }

  /** Whether there is something to show. */
  get content(): boolean {
    return !this.closed && (this.parts.length > 0 || !this.urls.length);
  }

  get status(): Status {
    const all = this.parts.map(({ read }) => read.status);
    const states = [...all.map(({ state }) => state), this.openingTrouble];
    return {
      state: this.closed ? "closed" : (URGENCY.find((state) => states.includes(state)) ?? "loading"),
      waiting: all.reduce((sum, { waiting }) => sum + waiting, 0),
      late: all.flatMap(({ late }) => late),
      durable: all.every(({ durable }) => durable),
    };
  }

  judge({ id, x, y, part }: Candidate, label: number): void {
    part.read.edit({ op: "add", mark_id: id, x, y, label, opacity: null });
  }

  undo(): void {
    const { last } = this;
    last?.part.read.edit({ op: "remove", mark_id: last.id, opacity: null });
  }

  /** Rejects if a read cannot be finished. Nothing is lost then, and it can be asked again. */
  async finishAll(): Promise<void> {
    while (this.parts[0]) await this.finish(this.parts[0]);
  }

  private finish(part: Part): Promise<void> {
    return (part.finishing ??= part.read
      .finish(part.read.content?.marks ?? [], false)
      .then(() => this.drop(part))
      .finally(() => (part.finishing = null)));
  }

  private drop(part: Part): void {
    this.judgedBefore += part.candidates.length;
    this.parts = this.parts.filter((each) => each !== part);
    part.read.stop();
    part.tiles.close();
  }

  private follow(part: Part): void {
    if (!this.parts.includes(part)) return;
    const { content, status } = part.read;
    // A read that this page is finishing closes too, and that is no news.
    if (status.state === "closed" && !part.finishing) this.close();
    if (content) part.verdicts = new Map(content.marks.map(({ id, label }) => [id, label]));
    this.changed.emit();
    void this.openMore();
    this.finishOldest();
  }

  /** By the organiser, or in another tab. */
  private close(): void {
    this.closed = true;
    for (const { tiles } of this.parts) tiles.close();
  }

  private finishOldest(): void {
    const [oldest, ...later] = this.parts;
    if (!oldest || oldest.finishing || !isJudged(oldest) || oldest.read.status.state !== "saved") return;
    if (later.reduce((sum, part) => sum + part.verdicts.size, 0) < UNDO_DEPTH) return;
    // If it fails, the read's next round brings it up again.
    this.finish(oldest).catch(() => {});
  }

  private async openMore(): Promise<void> {
    const unjudged = this.parts.reduce((sum, part) => sum + part.candidates.length - part.verdicts.size, 0);
    if (this.opening || this.closed || !this.urls.length || unjudged >= AHEAD) return;
    this.opening = true;
    try {
      const [offers, read] = await this.open(this.urls[0]!);
      const part = { ...offers, read, tiles: new TileStore(offers.image), verdicts: new Map(), finishing: null };
      this.parts.push(part);
      this.urls.shift();
      this.openingTrouble = null;
      read.changed.on(() => this.follow(part));
      read.warned.on((warning) => this.warned.emit(warning));
      part.tiles.refused.on((code) => (code === 401 || code === 404) && void read.refresh());
    } catch (error) {
      if (error instanceof Refusal) this.close();
      else this.openingTrouble = (error as Unreachable).trouble;
      this.changed.emit();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    this.opening = false;
    this.changed.emit();
    void this.openMore();
  }
}

function isJudged({ candidates, verdicts }: Part): boolean {
  return verdicts.size === candidates.length;
}
