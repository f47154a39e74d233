import type { Read } from "./read";
import { newId, type Edit, type Mark } from "./types";

/** One mark before and after a step; null where it does not exist. */
export interface Step {
  before: Mark | null;
  after: Mark | null;
}

/** Every change to the marks goes through here, so that it can be undone. Undoing is one more edit in the log. */
export class History {
  private readonly done: Step[] = [];
  private readonly undone: Step[] = [];
  /** A mark that comes back keeps the opacity at which it was made. */
  private readonly opacities = new Map<string, number | null>();

  /** `opacity` gives the overlay's, or null where there is no overlay. */
  constructor(
    private readonly read: Read,
    private readonly opacity: () => number | null,
  ) {}

  get canUndo(): boolean {
    return this.done.length > 0;
  }

  get canRedo(): boolean {
    return this.undone.length > 0;
  }

  add(x: number, y: number, label: number): void {
    const id = newId();
    this.opacities.set(id, this.opacity());
    this.take({ before: null, after: { id, x, y, label } });
  }

  restore(mark: Mark): void {
    this.take({ before: null, after: mark });
  }

  relabel(mark: Mark, label: number): void {
    if (label !== mark.label) this.take({ before: mark, after: { ...mark, label } });
  }

  remove(mark: Mark): void {
    this.take({ before: mark, after: null });
  }

  /** Returns the step that this amounted to. */
  undo(): Step | undefined {
    return this.reverse(this.done, this.undone);
  }

  redo(): Step | undefined {
    return this.reverse(this.undone, this.done);
  }

  private take(step: Step): void {
    this.done.push(step);
    this.undone.length = 0;
    this.read.edit(this.editFor(step));
  }

  private reverse(from: Step[], to: Step[]): Step | undefined {
    const last = from.pop();
    if (!last) return undefined;
    const step = { before: last.after, after: last.before };
    to.push(step);
    this.read.edit(this.editFor(step));
    return step;
  }

  private editFor({ before, after }: Step): Edit {
    if (!after) return { op: "remove", mark_id: before!.id, opacity: this.opacity() };
    const { id: mark_id, x, y, label } = after;
    if (before) return { op: "relabel", mark_id, label, opacity: this.opacity() };
    return { op: "add", mark_id, x, y, label, opacity: this.opacities.get(mark_id) ?? null };
  }
}
