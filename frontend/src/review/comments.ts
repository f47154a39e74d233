// A comment on a candidate is a line in its read's comment, and starts with the candidate's place.
import { byId, say } from "../rater/page";
import type { Candidate } from "./queue";

/** Of a read's whole comment. */
const LONGEST = 2000;

export function commentOn({ x, y, part: { read } }: Candidate): void {
  const start = `At ${x}, ${y}: `;
  const lines = read.content!.comment.split("\n").filter(Boolean);
  const others = lines.filter((line) => !line.startsWith(start));
  const room = LONGEST - [...others, start].join("\n").length;
  if (room <= 0) return say("There is no room for another comment here. Please write to the organiser.");
  const input = byId<HTMLInputElement>("comment");
  input.value = lines.find((line) => line.startsWith(start))?.slice(start.length) ?? "";
  input.maxLength = room;
  input.oninput = () => read.comment((input.value.trim() ? [...others, start + input.value] : others).join("\n"));
  byId<HTMLDialogElement>("comment-dialog").showModal();
}
