// Active time goes to the read whose candidate is on screen.
import { NOTHING, type Read } from "../rater/read";
import { Stopwatch, TICK_MS, TIME_ALONE_MS } from "../rater/stopwatch";

export class Timing {
  private readonly stopwatch = new Stopwatch();
  private readonly activeMs = new WeakMap<Read, number>();
  private unreportedMs = 0;
  private read: Read | undefined;

  constructor() {
    setInterval(() => this.count() > TIME_ALONE_MS && this.report(), TICK_MS);
    document.addEventListener("visibilitychange", () => this.report());
    addEventListener("beforeunload", () => this.report());
  }

  follow(read: Read | undefined): void {
    if (read === this.read) return;
    this.report();
    this.read = read;
  }

  private count(): number {
    return (this.unreportedMs += this.stopwatch.lap());
  }

  private report(): void {
    const [read, gainedMs] = [this.read, this.count()];
    this.unreportedMs = 0;
    if (!read || !gainedMs) return;
    const activeMs = (this.activeMs.get(read) ?? 0) + gainedMs;
    this.activeMs.set(read, activeMs);
    read.report({ seen: NOTHING.seen, ...this.stopwatch.visitOf(activeMs) });
  }
}
