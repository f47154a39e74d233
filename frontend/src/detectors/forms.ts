// Keeps the parts of the forms for training, detection and experiments in step with what is chosen in them.

function control<Kind extends HTMLElement = HTMLSelectElement>(form: HTMLFormElement, name: string): Kind | null {
  return form.querySelector<Kind>(`[name="${name}"]`);
}

/** An empty setting shows the value that the recipe gives it. */
function showRecipe(form: HTMLFormElement): void {
  const chosen = form.querySelector<HTMLElement>("[name=recipe]:checked");
  for (const [name, value] of Object.entries(JSON.parse(chosen?.dataset.settings ?? "{}"))) {
    control<HTMLInputElement>(form, `settings.${name}`)!.placeholder = String(value);
  }
}

function offerStartingPoints(form: HTMLFormElement): void {
  const start = control(form, "start_from_id");
  if (!start) return;
  for (const option of start.querySelectorAll<HTMLOptionElement>("[data-architecture]")) {
    option.hidden = option.disabled = option.dataset.architecture !== control(form, "architecture")!.value;
    if (option.disabled && option.selected) start.value = "";
  }
}

function offerCases(form: HTMLFormElement): void {
  const cases = form.querySelector<HTMLFieldSetElement>("#ticked-cases");
  if (cases) cases.hidden = cases.disabled = control(form, "study_id")!.value !== "";
}

function countRuns(form: HTMLFormElement): void {
  const told = form.querySelector("#runs");
  if (!told) return;
  const ticked = (name: string) => form.querySelectorAll(`[name="${name}[]"]:checked`).length;
  const runs = ticked("architectures") * ticked("label_set_ids") * Number(control(form, "repeats")!.value);
  told.textContent = runs > 0 ? `This trains ${runs} model${runs === 1 ? "" : "s"}.` : "";
}

export function keepInStep(form: HTMLFormElement): void {
  const update = () => [showRecipe, offerStartingPoints, offerCases, countRuns].forEach((part) => part(form));
  form.addEventListener("input", update);
  // Going back to the page restores its controls after this script has run.
  addEventListener("pageshow", update);
  update();
}
