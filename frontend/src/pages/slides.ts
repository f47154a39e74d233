// The list of slides, and the way to add more.
import { chosen, dropped } from "../slides/files";
import { byId, sendTickedRows } from "../slides/page";
import { UploadList } from "../slides/uploading";

const [list, zone] = [new UploadList(), byId("drop")];
sendTickedRows();

for (const opener of zone.querySelectorAll<HTMLElement>("[data-choose]")) {
  const input = byId<HTMLInputElement>(opener.dataset.choose!);
  opener.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    void list.add(chosen(input));
    input.value = "";
  });
}

// Anywhere on the page, because a browser would leave it to show a file that missed the mark.
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  zone.classList.add("over");
});
document.addEventListener("dragleave", (event) => event.relatedTarget || zone.classList.remove("over"));
document.addEventListener("drop", async (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  zone.classList.remove("over");
  await list.add(await dropped(event.dataTransfer));
});
addEventListener("beforeunload", (event) => list.isBusy && event.preventDefault());
