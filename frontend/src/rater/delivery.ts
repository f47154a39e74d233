// Empties the outbox for one read. An entry leaves it only on the server's answer.
import { Refusal, type Connection } from "./connection";
import type { Entry, Outbox } from "./outbox";

const BATCH = 500;

type Outcomes = Record<string, "saved" | "late" | "refused">;

/** Returns how many edits the server refused for good. */
export function deliver(connection: Connection, outbox: Outbox, url: string): Promise<number> {
  const send = async () => {
    const entries = (await outbox.list()).filter((entry) => entry.url === url);
    const refused = await deliverEdits(connection, outbox, url, entries);
    await deliverNotes(connection, outbox, url, entries);
    return refused;
  };
  // Edits are safe without the lock, which plain HTTP lacks: every tab sends the oldest first, and a repeat is
  // ignored. It spares double work, and keeps one tab's older comment from landing on another's newer.
  return navigator.locks ? navigator.locks.request(`deliver ${url}`, send) : send();
}

async function deliverEdits(connection: Connection, outbox: Outbox, url: string, entries: Entry[]): Promise<number> {
  const edits = entries.filter((entry) => entry.kind === "edit");
  let refused = 0;
  for (let start = 0; start < edits.length; start += BATCH) {
    const batch = edits.slice(start, start + BATCH);
    const events = batch.map(({ id, edit }) => ({ id, ...edit }));
    const { outcomes } = await connection.request<{ outcomes: Outcomes }>("POST", `${url}/events`, { events });
    for (const { id } of batch) {
      if (outcomes[id] === "late") outbox.add(url, { kind: "late", was: "edit" });
      if (outcomes[id] === "refused") refused++;
    }
    await outbox.remove(batch.filter(({ id }) => outcomes[id]));
  }
  return refused;
}

/** Of the comments, and of each visit's progress, only the latest matters. */
async function deliverNotes(connection: Connection, outbox: Outbox, url: string, entries: Entry[]): Promise<void> {
  const comments = entries.filter((entry) => entry.kind === "comment");
  const latest = comments.at(-1);
  if (latest) {
    const { late } = await connection.request<{ late: boolean }>("PUT", `${url}/comment`, { comment: latest.comment });
    if (late) outbox.add(url, { kind: "late", was: "comment" });
  }
  await outbox.remove(comments);

  const reports = entries.filter((entry) => entry.kind === "progress");
  const visits = new Map(reports.map(({ progress }) => [progress.visit, progress]));
  for (const progress of visits.values()) {
    await connection.request("PUT", `${url}/progress`, progress).catch((error: unknown) => {
      if (!(error instanceof Refusal && error.code === "closed")) throw error;
    });
  }
  await outbox.remove(reports);
}
