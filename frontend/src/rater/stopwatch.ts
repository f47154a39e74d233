// The time that a rater works: while the page is in front, until a minute after their last sign of life.
import { byId } from "./page";
import { newId, type Progress } from "./types";

const IDLE_MS = 60_000;
export const TICK_MS = 1000;
/** When only the time has changed, it is reported this often. */
export const TIME_ALONE_MS = 15_000;

export class Stopwatch {
  private readonly visit = newId();
  private lastInput = performance.now();
  private lastLap = performance.now();

  constructor() {
    for (const type of ["pointermove", "pointerdown", "keydown", "wheel"]) {
      addEventListener(type, () => (this.lastInput = performance.now()), { capture: true, passive: true });
    }
  }

  /** The active milliseconds since the last call, which must come every tick. */
  lap(): number {
    const [before, now] = [this.lastLap, (this.lastLap = performance.now())];
    const working = !document.hidden && !byId("workspace").inert && now - this.lastInput < IDLE_MS;
    // A long gap between ticks is a computer asleep.
    return working ? Math.min(now - before, 2 * TICK_MS) : 0;
  }

  /** What the server is told of this loading of the page. */
  visitOf(activeMs: number): Pick<Progress, "visit" | "active_seconds" | "screen"> {
    return {
      visit: this.visit,
      active_seconds: Math.round(activeMs / 1000),
      screen: { width: screen.width, height: screen.height, pixel_ratio: devicePixelRatio },
    };
  }
}
