// Forms that download a file. The browser does the download, so that a large one goes straight to the disk.
//
//   data-download="/api/..."  the address; the value of the field `of` is added to it, and the others are its query
//   data-for="a b"            on a fieldset: it applies only while `of` is one of these

import { api } from "../app/api";
import { clearErrors, showError } from "../app/forms";

function addressOf(form: HTMLFormElement): URL {
  const fields = new FormData(form);
  const address = new URL(`${form.dataset.download}${fields.get("of") ?? ""}`, location.href);
  for (const [name, value] of fields) {
    if (name !== "of" && value) address.searchParams.append(name, String(value));
  }
  return address;
}

async function download(form: HTMLFormElement): Promise<void> {
  if (form.ariaBusy === "true") return;
  const address = addressOf(form);
  const trial = new URL(address);
  trial.searchParams.set("dry_run", "true");
  const status = form.querySelector("[role=status]")!;
  clearErrors(form);
  status.textContent = "";
  form.ariaBusy = "true";
  try {
    await api("GET", trial.href);
    Object.assign(document.createElement("a"), { href: address.href, download: "" }).click();
    status.textContent = "It appears among your browser's downloads. A large one takes a while to start.";
  } catch (error) {
    showError(form, error);
  } finally {
    form.ariaBusy = null;
  }
}

function showWhatApplies(): void {
  for (const part of document.querySelectorAll<HTMLFieldSetElement>("fieldset[data-for]")) {
    const chosen = String(new FormData(part.form!).get("of"));
    part.hidden = part.disabled = !part.dataset.for!.split(" ").includes(chosen);
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target as HTMLFormElement;
  if (!form.dataset.download) return;
  event.preventDefault();
  void download(form);
});
document.addEventListener("change", showWhatApplies);
// A browser restores the fields when it comes back to the page.
addEventListener("pageshow", showWhatApplies);
