// The list of uploads: a few run at once, and those that a reload interrupted wait for their files.
import { refreshLiveParts } from "../app/live";
import { make } from "../viewer/dom";
import { bundles, type Bundle, type Picked } from "./files";
import { button, byId } from "./page";
import { discard, heldUploads, isStartOf, Transfer, type Held } from "./transfer";

const AT_ONCE = 3;

function bytes(count: number): string {
  const power = Math.min(3, Math.max(1, Math.floor(Math.log10(count || 1) / 3)));
  return `${(count / 1000 ** power).toFixed(power === 3 ? 2 : power - 1)} ${["", "kB", "MB", "GB"][power]}`;
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

class Row {
  state: "queued" | "sending" | "failed" = "queued";
  readonly element: HTMLElement;
  readonly transfer: Transfer;
  private readonly bar = make("progress", "");
  private readonly note = make("span", "hint");
  private readonly again: HTMLElement;

  constructor(bundle: Bundle, held: Held[], list: UploadList) {
    this.transfer = new Transfer(bundle, held, () => list.show());
    this.bar.ariaLabel = bundle.name;
    this.again = button("Try again", "small", () => {
      this.state = "queued";
      list.advance();
    });
    const cancel = button("Cancel", "small quiet", () => {
      void this.transfer.cancel();
      list.remove(this);
    });
    this.element = make(
      "li",
      "",
      make("span", "", bundle.name),
      make("div", "", this.bar, this.note),
      make("div", "", this.again, cancel),
    );
  }

  fail(error: unknown): void {
    this.state = "failed";
    this.note.textContent = error instanceof Error ? error.message : String(error);
  }

  show(): void {
    const { sent, size } = this.transfer;
    this.bar.value = sent / (size || 1);
    this.again.hidden = this.state !== "failed";
    this.note.className = this.state === "failed" ? "error" : "hint";
    if (this.state !== "failed")
      this.note.textContent = `${this.state === "queued" ? "Waiting, " : ""}${bytes(sent)} of ${bytes(size)}`;
  }
}

export class UploadList {
  private rows: Row[] = [];
  private readonly interrupted = new Map<Held, HTMLElement>();
  private readonly loaded = heldUploads().then(
    (held) => held.forEach((upload) => this.noteInterrupted(upload)),
    () => {},
  );
  private done = 0;
  private remark = "";

  get isBusy(): boolean {
    return this.rows.some((row) => row.state !== "failed");
  }

  async add(picked: Picked[]): Promise<void> {
    const [{ found, passedOver }] = await Promise.all([bundles(picked), this.loaded]);
    const held = [...this.interrupted.keys()];
    for (const bundle of found) {
      if (this.rows.some((row) => row.transfer.bundle.name === bundle.name)) continue;
      const row = new Row(bundle, held, this);
      this.rows.push(row);
      byId("upload-list").append(row.element);
      held
        .filter((upload) => bundle.parts.some((part) => isStartOf(upload, part)))
        .forEach((upload) => this.forget(upload));
    }
    const names =
      passedOver.slice(0, 3).join(", ") + (passedOver.length > 3 ? ` and ${passedOver.length - 3} more` : "");
    this.remark = passedOver.length
      ? `Passed over, as no slides: ${names}.`
      : found.length
        ? ""
        : "There was no file to add.";
    this.advance();
  }

  remove(row: Row): void {
    this.rows = this.rows.filter((other) => other !== row);
    row.element.remove();
    this.advance();
  }

  advance(): void {
    const free = AT_ONCE - this.rows.filter((row) => row.state === "sending").length;
    for (const row of this.rows.filter(({ state }) => state === "queued").slice(0, free)) void this.send(row);
    this.show();
  }

  show(): void {
    this.rows.forEach((row) => row.show());
    const busy = this.rows.filter((row) => row.state !== "failed");
    const failed = this.rows.length - busy.length;
    const sentences = [
      this.done && `${counted(this.done, "upload")} done.`,
      busy.length && `${busy.length} to go. Keep this page open.`,
      failed && `${failed} failed.`,
      this.interrupted.size &&
        `${counted(this.interrupted.size, "file")} did not get through. Add the same again, and the upload goes on where it stopped.`,
      this.remark,
    ].filter(Boolean);
    // Written only when it changes, since a screen reader speaks each writing.
    const [summary, text] = [byId("upload-summary"), sentences.join(" ")];
    if (summary.textContent !== text) summary.textContent = text;
    byId("uploads").hidden = !sentences.length;
  }

  private async send(row: Row): Promise<void> {
    row.state = "sending";
    try {
      await row.transfer.run();
    } catch (error) {
      row.fail(error);
      return this.advance();
    }
    if (this.rows.includes(row)) this.done++;
    this.remove(row);
    await refreshLiveParts();
  }

  private noteInterrupted(upload: Held): void {
    const bar = Object.assign(make("progress", ""), {
      value: upload.received / (upload.size || 1),
      ariaLabel: upload.name,
    });
    const note = make("span", "hint", `Stopped at ${bytes(upload.received)} of ${bytes(upload.size)}`);
    const drop = button("Discard", "small quiet", () => discard(upload.id).then(() => this.forget(upload)));
    const element = make("li", "", make("span", "", upload.name), make("div", "", bar, note), make("div", "", drop));
    this.interrupted.set(upload, byId("upload-list").appendChild(element));
    this.show();
  }

  private forget(upload: Held): void {
    this.interrupted.get(upload)?.remove();
    this.interrupted.delete(upload);
    this.show();
  }
}
