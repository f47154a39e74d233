// A read as the page sees it, whether it is saved on the server or only a preview.
import { Signal } from "../viewer";
import type { Trouble } from "./connection";
import type { Entry } from "./outbox";
import type { Edit, Mark, Progress, Snapshot } from "./types";

export interface Status {
  state: "loading" | "saved" | "saving" | "rejected" | "closed" | "preview" | "reference" | Trouble;
  /** Changes that the server has not confirmed. */
  waiting: number;
  /** What stands for the changes that arrived after closing. */
  late: Entry[];
  /** Whether waiting changes outlive the page. */
  durable: boolean;
}

export interface Read {
  /** The marks, the comment or the status may have changed. */
  readonly changed: Signal;
  /** Something that the rater should be told. */
  readonly warned: Signal<string>;
  /** The server's last word with every change since applied; null until it has answered. */
  readonly content: Snapshot | null;
  readonly status: Status;
  edit(edit: Edit): void;
  comment(comment: string): void;
  report(progress: Progress): void;
  /** Send all that waits and fetch all that is new. Resolves after the attempt, whatever came of it. */
  refresh(): Promise<void>;
  /** Close the read if the server holds exactly these marks, and return the address to go on to. */
  finish(marks: Mark[], unreadable: boolean): Promise<string>;
  /** Ask the server no more. */
  stop(): void;
}

export const NOTHING: Snapshot = { marks: [], seen: { he: "", phh3: "" }, view: null, comment: "" };

/** As the server applies them. Applying edits that `marks` already holds gives the same marks again. */
export function applyEdits(marks: Mark[], edits: Edit[]): Mark[] {
  if (!edits.length) return marks;
  const byId = new Map(marks.map((mark) => [mark.id, mark]));
  for (const edit of edits) {
    const [id, present] = [edit.mark_id, byId.get(edit.mark_id)];
    if (edit.op === "add" && !present) byId.set(id, { id, x: edit.x, y: edit.y, label: edit.label });
    if (edit.op === "relabel" && present) byId.set(id, { ...present, label: edit.label });
    if (edit.op === "remove") byId.delete(id);
  }
  return [...byId.values()];
}

/** An organiser's trial of the page. Nothing is sent or stored. */
export class PreviewRead implements Read {
  readonly changed = new Signal();
  readonly warned = new Signal<string>();
  readonly status: Status = { state: "preview", waiting: 0, late: [], durable: true };
  content = NOTHING;

  constructor(private readonly listUrl: string) {}

  edit(edit: Edit): void {
    this.content = { ...this.content, marks: applyEdits(this.content.marks, [edit]) };
    this.changed.emit();
  }

  comment(comment: string): void {
    this.content = { ...this.content, comment };
    this.changed.emit();
  }

  report(): void {}

  async refresh(): Promise<void> {}

  async finish(_marks: Mark[]): Promise<string> {
    return this.listUrl;
  }

  stop(): void {}
}
