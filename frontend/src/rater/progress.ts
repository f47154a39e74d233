// Reports what was seen, where the rater is and how long they have worked.
import type { Viewer } from "../viewer";
import type { Coverage } from "./coverage";
import { byId } from "./page";
import type { Read } from "./read";
import type { Screening } from "./screening";
import { newId } from "./types";

/** Time stops counting this long after the last sign of life. */
const IDLE_MS = 60_000;
const TICK_MS = 1000;
/** When only the time has changed, it is reported this often. */
const TIME_ALONE_MS = 15_000;

/** Starts reporting, and returns a function that reports at once. */
export function trackProgress(read: Read, viewer: Viewer, coverage: Coverage, screening: Screening | null): () => void {
  const visit = newId();
  let [activeMs, reportedMs, changed] = [0, 0, true];
  let [lastInput, lastTick] = [performance.now(), performance.now()];

  function countTime(): void {
    const now = performance.now();
    // A long gap between ticks is a computer asleep.
    const working = !document.hidden && !byId("workspace").inert && now - lastInput < IDLE_MS;
    if (working) activeMs += Math.min(now - lastTick, 2 * TICK_MS);
    lastTick = now;
  }

  function report(): void {
    countTime();
    if (!changed && activeMs === reportedMs) return;
    [changed, reportedMs] = [false, activeMs];
    const { x, y } = viewer.frame;
    read.report({
      seen: coverage.seen,
      view: { x, y, magnification: viewer.magnification, field: screening?.index ?? null },
      visit,
      active_seconds: Math.round(activeMs / 1000),
      screen: { width: screen.width, height: screen.height, pixel_ratio: devicePixelRatio },
    });
  }

  for (const type of ["pointermove", "pointerdown", "keydown", "wheel"]) {
    addEventListener(type, () => (lastInput = performance.now()), { capture: true, passive: true });
  }
  viewer.painted.on(() => (changed = true));
  coverage.grew.on(() => (changed = true));
  setInterval(() => (changed || activeMs - reportedMs > TIME_ALONE_MS ? report() : countTime()), TICK_MS);
  document.addEventListener("visibilitychange", report);
  addEventListener("beforeunload", report);
  return report;
}
