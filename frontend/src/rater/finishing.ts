// Finishing a read: asking first where something may have been missed, and never while page and server differ.
import { make, STAIN_NAMES, type Stain } from "../viewer";
import { Refusal } from "./connection";
import type { Coverage } from "./coverage";
import { byId, onClick, setText } from "./page";
import type { Read } from "./read";
import type { Config } from "./types";
import { counted, percent } from "./wording";

const OUT_OF_STEP =
  "This case was also changed in another tab or on another computer. " +
  "Those changes are now on screen: please check your marks, then finish again.";
const UNREACHABLE = "The server cannot be reached, so the case is not finished. Your marks are kept: please try again.";

interface Actions {
  reportProgress(): void;
  goToUnseen(stain: Stain): void;
  /** The page is on its way out while this is true. */
  setLeaving(leaving: boolean): void;
}

export class Finishing {
  private readonly dialog = byId<HTMLDialogElement>("finish-dialog");
  private unreadable = false;

  constructor(
    private readonly config: Config,
    private readonly read: Read,
    private readonly coverage: Coverage,
    private readonly actions: Actions,
  ) {
    onClick("finish", () => this.begin(false));
    onClick("flag-unreadable", () => {
      byId<HTMLDialogElement>("comment-dialog").close();
      this.begin(true);
    });
    onClick("confirm-finish", () => void this.finish());
    onClick("go-to-unseen", () => {
      this.dialog.close();
      actions.goToUnseen(this.unseenStains[0]!);
    });
    // Another computer may have seen the rest.
    coverage.grew.on(() => this.dialog.open && this.describe());
  }

  private get unseenStains(): Stain[] {
    return this.unreadable ? [] : this.config.image.stains.filter((stain) => this.coverage.share(stain) < 1);
  }

  private get belowMinimum(): boolean {
    return !this.unreadable && this.coverage.share("he") < this.config.min_coverage;
  }

  private doubts(): string[] {
    if (this.unreadable) return ["It will count as not read, rather than as a case without mitotic figures."];
    const power = `${this.config.screening_magnification}x`;
    const doubts = this.unseenStains.map(
      (stain) => `You have seen ${percent(this.coverage.share(stain))} of the ${STAIN_NAMES[stain]} at ${power}.`,
    );
    if (this.belowMinimum) doubts.push(`This study asks for at least ${percent(this.config.min_coverage)} of the H&E.`);
    else if (!this.read.content?.marks.length)
      doubts.push("You have made no marks: the case will count as having no mitotic figures.");
    return doubts;
  }

  private begin(unreadable: boolean): void {
    this.unreadable = unreadable;
    if (this.config.reference || !this.doubts().length) return void this.finish();
    this.ask("");
    void this.read.refresh();
  }

  private ask(problem: string): void {
    this.describe();
    setText(byId("finish-problem"), problem);
    if (!this.dialog.open) this.dialog.showModal();
  }

  private describe(): void {
    const title = this.unreadable ? "Flag this case as unreadable?" : "Finish this case?";
    setText(byId("finish-title"), this.belowMinimum ? "Not ready to finish" : title);
    byId("finish-doubts").replaceChildren(...this.doubts().map((doubt) => make("li", "", doubt)));
    const marks = counted(this.read.content?.marks.length ?? 0, "mark");
    setText(byId("confirm-finish"), this.unreadable ? "Flag as unreadable" : `Finish with ${marks}`);
    byId("confirm-finish").hidden = this.belowMinimum;
    byId("go-to-unseen").hidden = !this.unseenStains.length;
  }

  private async finish(): Promise<void> {
    if (!this.read.content) return;
    // Taken before anything is fetched: these are the marks that the rater has in front of them.
    const { marks } = this.read.content;
    this.actions.reportProgress();
    this.actions.setLeaving(true);
    this.dialog.close();
    try {
      location.assign(await this.read.finish(marks, this.unreadable));
    } catch (error) {
      this.actions.setLeaving(false);
      if (byId("workspace").inert) return;
      this.ask(!(error instanceof Refusal) ? UNREACHABLE : error.code === "out_of_step" ? OUT_OF_STEP : error.message);
    }
  }
}
