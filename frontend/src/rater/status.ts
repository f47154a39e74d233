// Says whether the work is saved, and draws a curtain over the case when it may not be shown.
import { byId, setText } from "./page";
import type { Read, Status } from "./read";
import { counted, lateNotice } from "./wording";

function summary({ state, waiting, durable }: Status): string {
  const rest = waiting ? `, ${waiting} waiting` : "";
  switch (state) {
    case "loading":
      return "Loading";
    case "saved":
      return "Saved";
    case "saving":
      return `Saving${rest}`;
    case "offline":
      return waiting && !durable ? `Offline${rest}: keep this tab open` : `Offline${rest}`;
    case "rejected":
      return `Saving failed${rest}`;
    case "signed-out":
      return `Signed out${rest}`;
    case "other-person":
      return "Signed out";
    case "closed":
      return `Closed${rest}`;
    case "preview":
      return "Preview: nothing is saved";
    case "reference":
      return "Kept only when you save";
  }
}

/** The curtain's title and text, where the case may not be shown. */
function reasonToHide({ state, waiting, late, durable }: Status): [string, string] | null {
  const changes = `${counted(waiting, "change")} waiting in this ${durable ? "browser" : "tab"}`;
  switch (state) {
    case "closed":
      return [
        "This case is closed",
        `${lateNotice(late)} ${waiting ? `Not saved: ${changes}.` : ""} Your list of cases says what comes next.`.trim(),
      ];
    case "signed-out":
      return ["You are signed out", waiting ? `Sign in again to send the ${changes}.` : "Sign in again to carry on."];
    case "other-person":
      return ["Someone else has signed in", "This case stays hidden until its rater signs in again."];
    default:
      return null;
  }
}

export class StatusView {
  private leaving = false;

  constructor(private readonly read: Pick<Read, "changed" | "status"> & { content: unknown }) {
    read.changed.on(() => this.show());
    this.show();
  }

  /** While the read is being finished nothing can be changed, and its closing is no news. */
  setLeaving(leaving: boolean): void {
    this.leaving = leaving;
    this.show();
  }

  private show(): void {
    const { status, content } = this.read;
    const element = byId("save-status");
    setText(element, this.leaving ? "Finishing…" : summary(status));
    Object.assign(element.dataset, { state: status.state, waiting: status.waiting });

    const reason = this.leaving ? null : reasonToHide(status);
    byId("curtain").hidden = !reason;
    byId("sign-in").hidden = status.state === "closed";
    // Without storage, leaving this tab would lose what waits in it.
    byId<HTMLAnchorElement>("sign-in").target = status.durable ? "" : "_blank";
    for (const id of ["workspace", "tools", "finish"]) byId(id).inert = !!reason || !content || this.leaving;
    document.body.classList.toggle("curtained", !!reason);
    if (!reason) return;
    setText(byId("curtain-title"), reason[0]);
    setText(byId("curtain-text"), reason[1]);
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  }
}
