// Confirming the proposed pairs.
import { api, ApiError } from "../app/api";
import { byId, onSubmit, pageData } from "../slides/page";
import { make } from "../viewer/dom";

const form = byId<HTMLFormElement>("pairs");
const slides = pageData<[number, string][]>()!;
const rows = [...document.querySelectorAll<HTMLElement>("#pairs tbody tr")];

function control(row: HTMLElement, name: string): HTMLInputElement {
  return row.querySelector(`[name$="${name}"]`)!;
}

for (const row of rows) {
  const select = row.querySelector("select")!;
  // Filled when first used: every slide in every row would make a long list slow.
  const fill = () => {
    if (select.dataset.filled) return;
    const [value, others] = [select.value, slides.filter(([id]) => String(id) !== row.dataset.he)];
    select.replaceChildren(select.options[0]!, ...others.map(([id, name]) => new Option(name, String(id))));
    select.value = value;
    select.dataset.filled = "true";
  };
  for (const use of ["focus", "pointerdown"]) select.addEventListener(use, fill);
  select.addEventListener("change", () => {
    const picture = Object.assign(make("img", ""), {
      src: `/slides/${select.value}/thumbnail.jpg?v=${Date.now()}`,
      alt: "",
    });
    select.previousElementSibling!.replaceChildren(...(select.value ? [picture] : []));
    control(row, "ticked[]").checked = true;
    const asHe = rows.find((other) => other.dataset.he === select.value);
    if (asHe) control(asHe, "ticked[]").checked = false;
  });
}

async function confirmPairs(): Promise<string> {
  const ticked = rows.filter((row) => control(row, "ticked[]").checked);
  const phh3 = (row: HTMLElement) => ({
    phh3_slide_id: Number(control(row, "phh3_slide_id").value) || null,
    aligned: control(form, "aligned").checked,
  });
  const lists: Record<string, HTMLElement[]> = {
    cases: ticked.filter((row) => row.dataset.he),
    attachments: ticked.filter((row) => row.dataset.case),
  };
  try {
    await api("POST", "/api/v1/cases/batch", {
      cases: lists.cases!.map((row) => ({
        name: control(row, "name").value,
        patient: control(row, "patient").value.trim() || null,
        he_slide_id: Number(row.dataset.he),
        ...phh3(row),
      })),
      attachments: lists.attachments!.map((row) => ({ case_id: Number(row.dataset.case), ...phh3(row) })),
    });
    return "/cases";
  } catch (error) {
    // The server counts the ticked rows alone, and the control at fault needs a name of its own for the message to find it.
    const [list, index, name] = (error instanceof ApiError && error.field?.split(".")) || [];
    const row = lists[list ?? ""]?.[Number(index)];
    if (!row) throw error;
    const faulty = control(row, name ?? "phh3_slide_id") ?? control(row, "phh3_slide_id");
    faulty.name = `${rows.indexOf(row)}.${faulty.name.split(".").at(-1)}`;
    throw new ApiError((error as ApiError).message, faulty.name);
  }
}

if (form) onSubmit(form, confirmPairs);

// A browser refuses to send a chosen file once it has been mended and saved, so each try chooses it anew.
const manifest = byId<HTMLFormElement>("manifest");
manifest.addEventListener("submit", () => setTimeout(() => manifest.reset()));
