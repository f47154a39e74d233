// Forms that call the REST API, so that a page and a script do the same thing.
//
//   data-api="POST /api/v1/..."  the request; a form with a file input is sent as multipart
//   data-confirm="Question?"     asked first
//   data-next="/studies/{id}"    where to go, filled in from the answer; without it the page reloads
//   data-done="Saved."           said on the page that follows
//   data-reveal="link"           shows that member of the answer, or of its items, for copying
//
// An error is placed beside the field that it names, and what was typed stays.

import { api, ApiError } from "./api";
import { reveal } from "./reveal";
import { formValues } from "./values";

type Answer = Record<string, unknown> | null;
const DONE = "mitostudy.done";

export function showError(form: HTMLFormElement, error: unknown): void {
  const field = error instanceof ApiError ? error.field : null;
  const message = Object.assign(document.createElement("span"), { className: "error", role: "alert" });
  message.textContent = error instanceof Error ? error.message : String(error);
  const control = form.querySelector<HTMLElement>(`[name="${CSS.escape(field ?? "")}"]:not([type=hidden])`);
  if (control) {
    control.setAttribute("aria-invalid", "true");
    control.closest("details")?.setAttribute("open", "");
    (control.closest(".field, .tick") ?? control.parentElement!).append(message);
    control.focus();
  } else {
    form.append(message);
    message.scrollIntoView({ block: "nearest" });
  }
}

export function clearErrors(form: HTMLFormElement): void {
  form.querySelectorAll(".error[role=alert]").forEach((message) => message.remove());
  form.querySelectorAll("[aria-invalid]").forEach((control) => control.removeAttribute("aria-invalid"));
}

async function submit(form: HTMLFormElement): Promise<void> {
  const { dataset } = form;
  if (form.ariaBusy === "true" || (dataset.confirm && !confirm(dataset.confirm))) return;
  const [method, url] = dataset.api!.split(" ") as [string, string];
  clearErrors(form);
  form.ariaBusy = "true";
  try {
    const body = form.querySelector("[type=file][name]") ? new FormData(form) : formValues(form);
    const answer = await api<Answer>(method, url, method === "DELETE" ? undefined : body);
    form.closest("dialog")?.close();
    if (dataset.reveal) await reveal(answer, dataset.reveal, dataset.revealTitle ?? "");
    if (dataset.done) sessionStorage.setItem(DONE, dataset.done);
    form.dispatchEvent(new Event("saved"));
    if (dataset.next) location.assign(dataset.next.replace(/\{(\w+)\}/g, (_, name) => String(answer?.[name])));
    else location.reload();
  } catch (error) {
    form.ariaBusy = null;
    showError(form, error);
  }
}

export function startForms(): void {
  document.addEventListener("submit", (event) => {
    const form = event.target as HTMLFormElement;
    if (event.defaultPrevented) return;
    if (form.dataset.api) {
      event.preventDefault();
      void submit(form);
    } else if (form.method === "post") {
      // The second half of a double click would find a one-time link used up.
      if (form.ariaBusy === "true") event.preventDefault();
      form.ariaBusy = "true";
    }
  });
  const done = sessionStorage.getItem(DONE);
  if (done) {
    sessionStorage.removeItem(DONE);
    const toast = Object.assign(document.createElement("p"), { className: "toast notice good", role: "status" });
    document.querySelector("main")?.append(toast);
    toast.textContent = done;
    setTimeout(() => toast.remove(), 6000);
  }
}
