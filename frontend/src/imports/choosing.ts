// Controls that change an import's choices. One in a row with data-list changes that row's entry of the list.
import { ApiError } from "../app/api";
import { pageData } from "../slides/page";

export type Control = HTMLInputElement | HTMLSelectElement;
type Change = Record<string, unknown>;

function valueOf(control: Control): unknown {
  const { value, dataset } = control;
  if (control instanceof HTMLInputElement && control.type === "checkbox") return control.checked;
  if ("json" in dataset) return JSON.parse(value);
  return value.trim() === "" ? null : "number" in dataset ? Number(value) : value;
}

function targetCalled(words: string): Change {
  const targets = pageData<Record<string, Change>>()!;
  if (words && !Object.hasOwn(targets, words)) throw new ApiError("Choose a case or a slide from the list.");
  return targets[words] ?? {};
}

function entryOf(row: HTMLElement, changed: Control): Change {
  const entry: Change = { name: row.dataset.name };
  if (row.dataset.answers) entry.answers = JSON.parse(row.dataset.answers);
  for (const control of row.querySelectorAll<Control>("[name]")) {
    const [name, key] = control.name.split(".") as [string, string?];
    if (name === "target") Object.assign(entry, targetCalled(control.value.trim()));
    else if (!key) entry[name] = valueOf(control);
    else if (control === changed && valueOf(control)) (entry.answers as Change)[key] = control.value;
  }
  // Whoever says what a thing becomes no longer means to leave it out.
  return changed.name === "leave_out" ? entry : { ...entry, leave_out: false };
}

export function changeOf(control: Control): Change {
  const row = control.closest<HTMLElement>("[data-list]");
  return row ? { [row.dataset.list!]: [entryOf(row, control)] } : { [control.name]: valueOf(control) };
}

export function showBeside(control: Element, error: unknown): void {
  const message = Object.assign(document.createElement("span"), { className: "error", role: "alert" });
  message.textContent = error instanceof Error ? error.message : String(error);
  (control.closest("td, .field, .tick") ?? control.parentElement!).append(message);
}
