// The list of slides, and the way to add more.
import { api } from "../app/api";
import { clearErrors, showError } from "../app/forms";
import { refreshLiveParts } from "../app/live";
import { formValues } from "../app/values";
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

// A form would reload the page when it is done, and so stop the uploads.
async function sendWithoutReload(event: SubmitEvent): Promise<void> {
  const form = event.target as HTMLFormElement;
  if (!form.dataset.api || !list.isBusy) return;
  event.preventDefault();
  clearErrors(form);
  try {
    await api(...(form.dataset.api.split(" ") as [string, string]), formValues(form));
  } catch (error) {
    return showError(form, error);
  }
  form.reset();
  form.closest("dialog")?.close();
  document.querySelectorAll<HTMLInputElement>("table :checked").forEach((box) => (box.checked = false));
  (document.activeElement as HTMLElement).blur();
  await refreshLiveParts();
}
document.addEventListener("submit", sendWithoutReload, { capture: true });
addEventListener("beforeunload", (event) => list.isBusy && event.preventDefault());
