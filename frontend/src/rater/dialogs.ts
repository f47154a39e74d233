import { byId, onClick } from "./page";
import type { Read } from "./read";

/** The key list, the instructions and the comment, which is saved as it is typed. */
export function connectDialogs(read: Read): void {
  for (const opener of document.querySelectorAll<HTMLElement>("[data-opens]")) {
    opener.addEventListener("click", () => byId<HTMLDialogElement>(opener.dataset.opens!).showModal());
  }
  const comment = byId<HTMLTextAreaElement>("comment");
  // The server may trim a comment, which must not take the space that was just typed.
  let typing = false;
  comment.addEventListener("input", () => {
    typing = true;
    read.comment(comment.value);
  });
  comment.addEventListener("blur", () => (typing = false));
  onClick("open-comment", () => void read.refresh());
  const follow = () => {
    const text = read.content?.comment ?? "";
    if (!typing && comment.value !== text) comment.value = text;
    byId("has-comment").hidden = !text;
  };
  read.changed.on(follow);
  follow();
}
