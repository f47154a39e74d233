import type { Entry } from "./outbox";

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Rounded down, so that 100 % means all. */
export function percent(share: number): string {
  return `${Math.floor(100 * share + 1e-9)} %`;
}

/** What became of the changes that arrived after closing; empty when there are none. */
export function lateNotice(entries: Entry[]): string {
  const late = entries.filter((entry) => entry.kind === "late");
  const edits = late.filter((entry) => entry.was === "edit").length;
  const sentences = [];
  if (edits)
    sentences.push(`Too late to count, and kept aside for the organiser: ${counted(edits, "change")} to your marks.`);
  if (edits < late.length) sentences.push("A comment arrived after its case had closed, and is kept aside for the organiser.");
  return sentences.join(" ");
}
