// Reports what was seen, where the rater is and how long they have worked.
import type { Viewer } from "../viewer";
import type { Coverage } from "./coverage";
import type { Read } from "./read";
import type { Screening } from "./screening";
import { Stopwatch, TICK_MS, TIME_ALONE_MS } from "./stopwatch";

/** Starts reporting, and returns a function that reports at once. */
export function trackProgress(read: Read, viewer: Viewer, coverage: Coverage, screening: Screening | null): () => void {
  const stopwatch = new Stopwatch();
  let [activeMs, reportedMs, changed] = [0, 0, true];
  const countTime = () => (activeMs += stopwatch.lap());

  function report(): void {
    countTime();
    if (!changed && activeMs === reportedMs) return;
    [changed, reportedMs] = [false, activeMs];
    const { x, y } = viewer.frame;
    read.report({
      seen: coverage.seen,
      view: { x, y, magnification: viewer.magnification, field: screening?.index ?? null },
      ...stopwatch.visitOf(activeMs),
    });
  }

  viewer.painted.on(() => (changed = true));
  coverage.grew.on(() => (changed = true));
  setInterval(() => (changed || activeMs - reportedMs > TIME_ALONE_MS ? report() : countTime()), TICK_MS);
  document.addEventListener("visibilitychange", report);
  addEventListener("beforeunload", report);
  return report;
}
