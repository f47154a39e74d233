// Keeps a read in step with the server. The rater sees the server's last snapshot with, on top of it, every change
// that the snapshot may not hold yet. So a mark never vanishes while it travels, whichever tab sends it.
import { Signal } from "../viewer";
import { Connection, Refusal, Unreachable, type Trouble } from "./connection";
import { deliver } from "./delivery";
import { countChanges, type Entry, type Outbox } from "./outbox";
import { applyEdits, type Read, type Status } from "./read";
import { Rounds } from "./rounds";
import type { Config, Edit, Mark, Place, Progress, Snapshot } from "./types";

const POLL_MS = 2500;
const RETRY_MS = 1000;
const TYPING_PAUSE_MS = 400;

type State = { open: false } | ({ open: true; seq: number } & Partial<Snapshot>);

export class SavedRead implements Read {
  readonly changed = new Signal();
  readonly warned = new Signal<string>();
  content: Snapshot | null = null;

  private readonly url: string;
  private readonly connection: Connection;
  private readonly rounds = new Rounds(() => this.round());
  private snapshot: Snapshot | null = null;
  /** The snapshot's; null to fetch a whole new one. */
  private seq: number | null = null;
  /** Gone from the outbox, but newer than the snapshot. */
  private sent: Entry[] = [];
  /** In the outbox when it was last listed, or made here since. */
  private waiting: Entry[] = [];
  private late: Entry[] = [];
  /** Where the rater last was, if the server has not heard of it yet. */
  private unsentView: Place | undefined;
  private latest: { comment?: Entry; progress?: Entry } = {};
  private trouble: Trouble | "rejected" | null = null;
  private closed = false;
  private typing = 0;

  constructor(
    config: Pick<Config, "person" | "csrf" | "url">,
    private readonly outbox: Outbox,
  ) {
    this.url = config.url;
    this.connection = new Connection(config.person, config.csrf);
    outbox.changedElsewhere.on(() => void this.rounds.ask());
    addEventListener("beforeunload", (event) => outbox.atRisk && event.preventDefault());
    void this.rounds.run();
  }

  get status(): Status {
    const waiting = countChanges(this.waiting);
    // A change that has left the outbox may have come late. Only a snapshot of the still open read shows it saved.
    const calm = !this.snapshot ? "loading" : waiting || this.sent.length ? "saving" : "saved";
    const state = this.closed ? "closed" : (this.trouble ?? calm);
    return { state, waiting, late: this.late, durable: this.outbox.durable };
  }

  edit(edit: Edit): void {
    this.waiting.push(this.outbox.add(this.url, { kind: "edit", edit }));
    this.update();
    void this.rounds.ask();
  }

  comment(comment: string): void {
    this.latest.comment = this.outbox.add(this.url, { kind: "comment", comment }, this.latest.comment);
    this.waiting.push(this.latest.comment);
    this.update();
    clearTimeout(this.typing);
    this.typing = setTimeout(() => void this.rounds.ask(), TYPING_PAUSE_MS);
  }

  report(progress: Progress): void {
    if (this.closed) return;
    this.latest.progress = this.outbox.add(this.url, { kind: "progress", progress }, this.latest.progress);
  }

  refresh(): Promise<void> {
    this.seq = null;
    return this.rounds.ask();
  }

  async finish(marks: Mark[], unreadable: boolean): Promise<string> {
    await this.rounds.ask();
    if (this.trouble && this.trouble !== "rejected") throw new Unreachable(this.trouble);
    if (this.status.waiting) throw new Refusal(409, "waiting", "Some changes are not saved yet. Please try again.");
    try {
      return (await this.connection.request<{ next: string }>("POST", `${this.url}/finish`, { marks, unreadable }))
        .next;
    } catch (error) {
      await this.refresh();
      throw error;
    }
  }

  stop(): void {
    this.rounds.stop();
  }

  private async round(): Promise<number> {
    await this.listOutbox();
    const sending = await this.attempt(async () => {
      if (await deliver(this.connection, this.outbox, this.url)) this.warned.emit("The server refused a mark.");
    });
    await this.listOutbox();
    // Even when sending fails, the page must learn the server's marks, and that the read has closed.
    const fetching = this.closed ? null : await this.attempt(() => this.fetchSnapshot());
    this.trouble = fetching ?? sending;
    this.update();
    return this.trouble === "offline" ? RETRY_MS : POLL_MS;
  }

  private async attempt(request: () => Promise<void>): Promise<Trouble | "rejected" | null> {
    try {
      await request();
      return null;
    } catch (error) {
      if (error instanceof Unreachable) return error.trouble;
      if (error instanceof Refusal && error.status === 404) this.closed = true;
      else if (this.trouble !== "rejected") this.warned.emit(`Saving failed. ${(error as Error).message}`);
      return "rejected";
    }
  }

  private async listOutbox(): Promise<void> {
    const known = this.waiting.length;
    const listed = (await this.outbox.list()).filter((entry) => entry.url === this.url);
    const ids = new Set(listed.map((entry) => entry.id));
    const unlisted = (entry: Entry) => !ids.has(entry.id);
    this.sent.push(...this.waiting.slice(0, known).filter(unlisted));
    this.waiting = [
      ...listed.filter((entry) => entry.kind === "edit" || entry.kind === "comment"),
      ...this.waiting.slice(known).filter(unlisted),
    ];
    this.unsentView = listed.findLast((entry) => entry.kind === "progress")?.progress.view;
    this.late = listed.filter((entry) => entry.kind === "late");
    this.update();
  }

  private async fetchSnapshot(): Promise<void> {
    const since = this.seq === null || this.sent.length ? "" : `?since=${this.seq}`;
    const state = await this.connection.request<State>("GET", `${this.url}/state${since}`);
    if (!state.open) {
      this.closed = true;
    } else if (state.marks) {
      [this.snapshot, this.seq, this.sent] = [state as Snapshot, state.seq, []];
    }
  }

  private update(): void {
    const changes = [...this.sent, ...this.waiting];
    const edits = changes.filter((entry) => entry.kind === "edit").map((entry) => entry.edit);
    const comment = changes.findLast((entry) => entry.kind === "comment")?.comment;
    if (this.closed) this.snapshot = null;
    this.content = this.snapshot && {
      ...this.snapshot,
      marks: applyEdits(this.snapshot.marks, edits),
      view: this.unsentView ?? this.snapshot.view,
      comment: comment ?? this.snapshot.comment,
    };
    this.changed.emit();
  }
}
