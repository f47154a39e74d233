/** Runs a task in rounds, never two at once: after each pause, when asked, and when the page or network returns. */
export class Rounds {
  private askers: (() => void)[] = [];
  private endPause = () => {};
  private stopped = false;

  /** `task` returns the pause before the next round, in milliseconds. */
  constructor(private readonly task: () => Promise<number>) {
    addEventListener("online", () => void this.ask());
    document.addEventListener("visibilitychange", () => void this.ask());
  }

  /** Resolves when a round that began after this call has ended. */
  ask(): Promise<void> {
    this.endPause();
    return new Promise((resolve) => this.askers.push(resolve));
  }

  /** After the present round. */
  stop(): void {
    this.stopped = true;
  }

  async run(): Promise<void> {
    while (!this.stopped) {
      const askers = this.askers.splice(0);
      const pause = await this.task();
      for (const answer of askers) answer();
      if (this.askers.length) continue;
      await new Promise<void>((resolve) => {
        this.endPause = resolve;
        setTimeout(resolve, pause);
      });
    }
  }
}
