// What every page but the viewer loads.

import { startForms } from "../app/forms";
import { startLiveParts } from "../app/live";

startForms();
startLiveParts();

for (const input of document.querySelectorAll<HTMLInputElement>("[data-browser-zone]")) {
  input.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  const opener = target.closest<HTMLElement>("[data-open]");
  if (opener) (document.getElementById(opener.dataset.open!) as HTMLDialogElement).showModal();
  target.closest("[data-close]")?.closest("dialog")?.close();
  // A box that ticks all the others in its table.
  if (target instanceof HTMLInputElement && "tickAll" in target.dataset) {
    const boxes = target.closest("table")!.querySelectorAll<HTMLInputElement>("tbody [name$='[]']:enabled");
    boxes.forEach((box) => (box.checked = target.checked));
  }
});
