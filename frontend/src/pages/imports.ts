// The list of imports, a draft, and an import under way.
import { api } from "../app/api";
import { changeOf, showBeside, type Control } from "../imports/choosing";
import { update } from "../imports/updating";
import { byId, onSubmit } from "../slides/page";

type Import = { state: string };
const isWorking = ({ state }: Import) => state === "reading" || state === "importing";

function refuseTooMuch(input: HTMLInputElement): void {
  const [files, mostFiles, mostBytes] = [[...input.files!], Number(input.dataset.mostFiles), Number(input.dataset.mostBytes)];
  const isTooMuch = files.length > mostFiles || files.reduce((sum, file) => sum + file.size, 0) > mostBytes;
  input.setCustomValidity(isTooMuch ? `Choose at most ${mostFiles} files, of ${mostBytes / 2 ** 20} MB in all.` : "");
  input.reportValidity();
}

async function reloadWhenDone(url: string): Promise<void> {
  const pause = () => new Promise<Import>((resolve) => setTimeout(resolve, 3000, { state: "reading" }));
  while (isWorking(await api<Import>("GET", `${url}?wait=10`).catch(pause)));
  location.reload();
}

function saveAsChanged(draft: HTMLElement): void {
  const url = draft.dataset.import!;
  // One after the other, so that the last change is the one that holds.
  let saving = Promise.resolve();
  let [waiting, hasFailed] = [0, false];

  async function save(control: Element, change: () => object): Promise<void> {
    draft.ariaBusy = "true";
    waiting++;
    try {
      const body = change();
      const saved = saving.then(() => api<Import>("PATCH", `${url}?wait=2`, body));
      saving = saved.then(
        () => {},
        () => {},
      );
      if (isWorking(await saved)) return location.reload();
      hasFailed = false;
      const answer = await fetch(location.href, { headers: { Accept: "text/html" } });
      const newer = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById("draft");
      if (!newer) return location.reload();
      if (waiting === 1) {
        draft.querySelectorAll(".error[role=alert]").forEach((message) => message.remove());
        update(draft, newer);
      }
    } catch (error) {
      hasFailed = true;
      control.parentElement!.querySelector(".error[role=alert]")?.remove();
      showBeside(control, error);
    } finally {
      draft.ariaBusy = --waiting ? "true" : null;
    }
  }

  draft.addEventListener("change", ({ target }) => void save(target as Control, () => changeOf(target as Control)));
  draft.addEventListener("click", ({ target }) => {
    const row = (target as Element).closest("[data-ask-again]")?.closest("tr");
    if (row) void save(target as Element, () => ({ files: [{ name: row.dataset.name }] }));
  });
  onSubmit(byId("accept"), async () => {
    await saving;
    if (hasFailed) throw new Error("Your last change is not saved. Mend it first.");
    await api("POST", `${url}/accept?wait=2`);
    return location.pathname;
  });
}

document.querySelector<HTMLInputElement>("#new [type=file]")?.addEventListener("change", ({ target }) => refuseTooMuch(target as HTMLInputElement));
const waitsFor = document.querySelector<HTMLElement>("[data-waits-for]")?.dataset.waitsFor;
if (waitsFor) void reloadWhenDone(waitsFor);
if (byId("draft")) saveAsChanged(byId("draft"));
