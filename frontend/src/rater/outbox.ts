// One person's changes that the server has not yet confirmed, kept in IndexedDB and shared by their tabs.
import { openDB, type DBSchema, type IDBPDatabase } from "idb";
import { Signal } from "../viewer/signal";
import { newId, type Edit, type Progress } from "./types";

export type Change =
  | { kind: "edit"; edit: Edit }
  | { kind: "comment"; comment: string }
  | { kind: "progress"; progress: Progress }
  /** Stands for an edit or a comment that arrived after its read had closed, until the rater has been told. */
  | { kind: "late"; was: "edit" | "comment" };

export type Entry = Change & {
  /** For an edit, its event's id: the server stores an id once, however often it is sent. */
  id: string;
  person: string;
  /** The read's opaque address. */
  url: string;
  /** Given by IndexedDB. */
  order?: number;
};

interface Schema extends DBSchema {
  outbox: { key: number; value: Entry; indexes: { person: string } };
}

/** How many changes a rater would say that these are: a comment is one, however often it was revised. */
export function countChanges(entries: Entry[]): number {
  const commented = new Set(entries.filter((entry) => entry.kind === "comment").map((entry) => entry.url));
  return entries.filter((entry) => entry.kind === "edit").length + commented.size;
}

export class Outbox {
  /** Another tab has added or settled changes. */
  readonly changedElsewhere = new Signal();
  private readonly channel = new BroadcastChannel("mitostudy-outbox");
  /** Entries on their way into IndexedDB; all of them, where the browser refuses to store. */
  private unstored: Entry[] = [];
  private lastListed: Entry[] = [];

  private constructor(
    private readonly person: string,
    private database: IDBPDatabase<Schema> | null,
  ) {
    this.channel.onmessage = () => this.changedElsewhere.emit();
  }

  static async open(person: string): Promise<Outbox> {
    try {
      const database = await openDB<Schema>("mitostudy", 1, {
        upgrade(fresh) {
          fresh.createObjectStore("outbox", { keyPath: "order", autoIncrement: true }).createIndex("person", "person");
        },
      });
      return new Outbox(person, database);
    } catch {
      return new Outbox(person, null);
    }
  }

  /** False when the browser refuses to store, so that changes last only while the page is open. */
  get durable(): boolean {
    return this.database !== null;
  }

  /** Whether closing the page now would lose a change. */
  get atRisk(): boolean {
    return countChanges(this.unstored) > 0;
  }

  /** `outdated` is an earlier entry that this one makes needless. */
  add(url: string, change: Change, outdated?: Entry): Entry {
    const entry: Entry = { ...change, id: newId(), person: this.person, url };
    this.unstored = [...this.unstored.filter((other) => other !== outdated), entry];
    void this.store(entry, outdated);
    return entry;
  }

  /** Oldest first, including every entry added before this call. */
  async list(): Promise<Entry[]> {
    const unstored = this.unstored;
    try {
      if (this.database) this.lastListed = await this.database.getAllFromIndex("outbox", "person", this.person);
    } catch {
      this.database = null;
    }
    const listed = new Set(this.lastListed.map((entry) => entry.id));
    return [...this.lastListed, ...unstored.filter((entry) => !listed.has(entry.id))];
  }

  async remove(entries: Entry[]): Promise<void> {
    const ids = new Set(entries.map((entry) => entry.id));
    this.unstored = this.unstored.filter((entry) => !ids.has(entry.id));
    this.lastListed = this.lastListed.filter((entry) => !ids.has(entry.id));
    if (!this.database || !entries.length) return;
    try {
      const { store, done } = this.database.transaction("outbox", "readwrite");
      await Promise.all([...entries.map(({ order }) => order && store.delete(order)), done]);
      this.announce(entries);
    } catch {
      this.database = null;
    }
  }

  private async store(entry: Entry, outdated?: Entry): Promise<void> {
    if (!this.database) return;
    try {
      const durability = entry.kind === "progress" ? "relaxed" : "strict";
      const transaction = this.database.transaction("outbox", "readwrite", { durability });
      const requests = [
        transaction.store.add(entry),
        transaction.done,
        outdated?.order && transaction.store.delete(outdated.order),
      ] as const;
      // Committing at once, not after the answers, lets the write outlive a tab that closes in this instant.
      transaction.commit();
      [entry.order] = await Promise.all(requests);
    } catch {
      // From here on everything stays in memory, so that no later change can overtake this one.
      this.database = null;
      return;
    }
    if (this.unstored.includes(entry)) this.lastListed = [...this.lastListed, entry];
    this.unstored = this.unstored.filter((other) => other !== entry);
    this.announce([entry]);
  }

  private announce(entries: Entry[]): void {
    if (entries.some((entry) => entry.kind !== "progress")) this.channel.postMessage(null);
  }
}
