// The protocol editor: adding, moving and removing phases and labels, and pictures in Markdown.

import { api, ApiError } from "../app/api";
import { clearErrors, showError } from "../app/forms";

// One for each key, all distinct from pink, purple and brown.
const COLOURS = ["#00e676", "#00e5ff", "#ffea00", "#ff9100", "#ffffff", "#2979ff", "#c6ff00", "#000000", "#1de9b6"];

const form = document.querySelector<HTMLFormElement>("#protocol")!;
const phases = document.querySelector<HTMLElement>("#phases")!;
const blank = document.querySelector<HTMLTemplateElement>("#new-phase")!.content;
let unsaved = false;

const control = (within: Element, name: string) => within.querySelector<HTMLInputElement>(`[name$=".${name}"]`)!;
const copyOf = (selector: string) => blank.querySelector(selector)!.cloneNode(true) as HTMLElement;

/** What belongs to the other kind of phase is neither shown nor sent. */
function showOwnFields(): void {
  for (const fields of phases.querySelectorAll<HTMLFieldSetElement>("[data-kind]")) {
    fields.disabled = fields.hidden = control(fields.closest("[data-phase]")!, "kind").value !== fields.dataset.kind;
  }
}

/** Gives every control the name that its place calls for. */
function renumber(): void {
  const rename = (within: Element, pattern: RegExp, replacement: string) =>
    within.querySelectorAll<HTMLInputElement>("[name]").forEach((one) => (one.name = one.name.replace(pattern, replacement)));
  [...phases.children].forEach((phase, place) => {
    phase.querySelector("[data-place]")!.textContent = String(place + 1);
    rename(phase, /^phases\.\d+/, `phases.${place}`);
    phase.querySelectorAll("[data-label]").forEach((label, row) => rename(label, /labels\.\d+/, `labels.${row}`));
  });
  showOwnFields();
  unsaved = true;
}

function addLabel(phase: Element): Element {
  const taken = [...phase.querySelectorAll("[data-label]")].map((label) => Number(control(label, "key").value));
  const free = COLOURS.findIndex((_, index) => !taken.includes(index + 1));
  if (free < 0) throw new ApiError(`A phase can have ${COLOURS.length} labels at most.`);
  const label = phase.querySelector("tbody")!.appendChild(copyOf("[data-label]"));
  control(label, "key").value = String(free + 1);
  control(label, "colour").value = COLOURS[free]!;
  control(label, "name").value = "";
  control(label, "name").focus();
  return label;
}

/** A review needs a verdict that rejects. */
function changeKind(phase: Element): void {
  showOwnFields();
  if (control(phase, "kind").value !== "review" || phase.querySelector("[name$='.counts']:not(:checked)")) return;
  const label = addLabel(phase);
  control(label, "name").value = "Not a mitotic figure";
  control(label, "counts").checked = false;
  renumber();
}

function moveEarlier(phase: Element): void {
  const other = phase.previousElementSibling!;
  // The washout and the dates stay with their place in the order.
  for (const name of ["washout_days", "opens_at", "due_at"]) {
    const [own, others] = [control(phase, name), control(other, name)];
    [own.value, others.value] = [others.value, own.value];
  }
  other.before(phase);
  control(phase, "name").focus();
}

async function show(editor: Element): Promise<void> {
  const text = editor.querySelector("textarea")!.value;
  const shown = editor.querySelector<HTMLElement>("[data-shown]")!;
  shown.innerHTML = (await api<{ html: string }>("POST", `/studies/${form.dataset.study}/markdown`, { text })).html;
  shown.hidden = false;
}

async function insertPicture(editor: Element, file: File): Promise<void> {
  const text = editor.querySelector("textarea")!;
  const body = new FormData();
  body.append("file", file);
  const { address } = await api<{ address: string }>("POST", `/api/v1/studies/${form.dataset.study}/pictures`, body).catch(
    (error: Error) => Promise.reject(new ApiError(error.message, text.name)),
  );
  const at = text.selectionEnd || text.value.length;
  text.setRangeText(`\n\n![What the picture shows](${address})\n\n`, at, at, "end");
  unsaved = true;
  await show(editor);
}

async function attempt(work: () => unknown): Promise<void> {
  clearErrors(form);
  try {
    await work();
  } catch (error) {
    showError(form, error);
  }
}

const REARRANGEMENTS: Record<string, (button: Element) => void> = {
  "add-phase": () => control(phases.appendChild(copyOf("[data-phase]")), "name").focus(),
  "remove-phase": (button) => button.closest("[data-phase]")!.remove(),
  earlier: (button) => moveEarlier(button.closest("[data-phase]")!),
  "add-label": (button) => addLabel(button.closest("[data-phase]")!),
  "remove-label": (button) => button.closest("[data-label]")!.remove(),
};

form.addEventListener("click", ({ target }) => {
  const button = (target as Element).closest<HTMLElement>("[data-do]");
  if (!button) return;
  const editor = button.closest("[data-markdown]");
  void attempt(() => {
    if (button.dataset.do === "picture") return editor!.querySelector<HTMLInputElement>("[type=file]")!.click();
    if (button.dataset.do === "show") return show(editor!);
    REARRANGEMENTS[button.dataset.do!]!(button);
    renumber();
  });
});

form.addEventListener("change", ({ target }) => {
  const phase = (target as Element).closest("[data-phase]");
  if (phase && target === control(phase, "kind")) return void attempt(() => changeKind(phase));
  const file = (target as HTMLInputElement).files?.[0];
  if (!file) return;
  void attempt(() => insertPicture((target as Element).closest("[data-markdown]")!, file));
  (target as HTMLInputElement).value = "";
});

showOwnFields();
// A browser cannot point at a faulty field that is folded away.
form.addEventListener("invalid", ({ target }) => (target as Element).closest("details")?.setAttribute("open", ""), true);
form.addEventListener("input", () => (unsaved = true));
form.addEventListener("saved", () => (unsaved = false));
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
