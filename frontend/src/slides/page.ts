// What the pages of slides and cases share.
import { clearErrors, showError } from "../app/forms";
import { make } from "../viewer/dom";

export function byId<Kind extends HTMLElement = HTMLElement>(id: string): Kind {
  return document.getElementById(id) as Kind;
}

/** What the server has put into the page for its script; null if nothing. */
export function pageData<Data>(): Data | null {
  return JSON.parse(byId("data")?.textContent ?? "null");
}

export function button(text: string, className: string, action: () => void): HTMLButtonElement {
  return Object.assign(make("button", className, text), { type: "button", onclick: action });
}

/** For a form whose request is more than its controls say. `send` gives the page to go to. */
export async function sendFrom(form: HTMLFormElement, send: () => Promise<string>): Promise<void> {
  if (form.ariaBusy === "true") return;
  clearErrors(form);
  form.ariaBusy = "true";
  try {
    location.assign(await send());
  } catch (error) {
    form.ariaBusy = null;
    showError(form, error);
  }
}

export function onSubmit(form: HTMLFormElement, send: () => Promise<string>): void {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void sendFrom(form, send);
  });
}

/** A form with data-ticked acts on the rows that are ticked in the page's table. */
export function sendTickedRows(): void {
  const addIds = ({ target: form }: Event) => {
    if (!(form instanceof HTMLFormElement && "ticked" in form.dataset)) return;
    form.querySelector("[data-ids]")?.remove();
    const copies = make("div", "");
    copies.hidden = true;
    copies.dataset.ids = "";
    for (const box of document.querySelectorAll<HTMLElement>("tbody [name='ids[]']")) {
      copies.appendChild(box.cloneNode() as HTMLElement).dataset.number = "";
    }
    form.append(copies);
  };
  document.addEventListener("submit", addIds, { capture: true });
}

/** While the panel has data-waiting, follow its progress, and show the page anew once its data-state changes. */
export function followWork(): void {
  const panel = document.querySelector<HTMLElement>("aside[data-waiting]");
  if (!panel) return;
  setTimeout(async () => {
    const text = await fetch(location.href, { headers: { Accept: "text/html" } }).then(
      (answer) => answer.text(),
      () => "",
    );
    const newer = new DOMParser().parseFromString(text, "text/html").querySelector<HTMLElement>("aside[data-state]");
    if (newer && newer.dataset.state !== panel.dataset.state && !document.querySelector("dialog[open]"))
      return location.reload();
    const [bar, newerBar] = [panel.querySelector("progress"), newer?.querySelector("progress")];
    if (bar && newerBar) bar.value = newerBar.value;
    followWork();
  }, 1500);
}
