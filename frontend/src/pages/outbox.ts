// On the rater's home page and case lists: sends what the outbox still holds, and holds back "Finish phase" meanwhile.
import { Connection, Refusal, Unreachable, type Trouble } from "../rater/connection";
import { deliver } from "../rater/delivery";
import { countChanges, Outbox, type Entry } from "../rater/outbox";
import { Rounds } from "../rater/rounds";
import { counted, lateNotice } from "../rater/wording";
import { make } from "../viewer/dom";

const RETRY_MS = 2000;

const status = document.querySelector<HTMLElement>("#outbox-status")!;
const form = document.querySelector<HTMLFormElement>("#finish-phase");
const buttons = [...(form?.elements ?? [])].filter((each) => each.matches("button:enabled")) as HTMLButtonElement[];

let heldBack = true;
function holdBack(hold: boolean): void {
  heldBack = hold;
  for (const button of buttons) button.disabled = hold;
}
holdBack(true);
// Stopped on its way down, before the script that sends forms can hear of it.
const stopSubmit = (event: Event) => {
  if (!heldBack || event.target !== form) return;
  event.preventDefault();
  event.stopPropagation();
};
addEventListener("submit", stopSubmit, { capture: true });

const person = status.dataset.person!;
const outbox = await Outbox.open(person);
const connection = new Connection(person, null);
/** Reads that the server no longer knows as this person's. Their changes cannot be sent, so hold nothing back. */
const unknownReads = new Set<string>();
let trouble: Trouble | null = null;
let hadWaiting = false;

function describeWaiting(waiting: number): string {
  if (!waiting) return hadWaiting ? "Nothing is waiting to be sent any more." : "";
  const changes = counted(waiting, "change");
  if (trouble === "offline") return `Offline: ${changes} waiting in this browser. Sending goes on by itself.`;
  return trouble ? `Sign in again to send the ${changes} waiting in this browser.` : `Saving ${changes}…`;
}

function show(entries: Entry[]): void {
  const stranded = entries.filter((entry) => unknownReads.has(entry.url));
  const late = entries.filter((entry) => entry.kind === "late");
  const waiting = countChanges(entries) - countChanges(stranded);
  hadWaiting ||= waiting > 0;
  holdBack(waiting > 0);

  const lost = countChanges(stranded);
  const notice = [
    lateNotice(late),
    lost ? `${counted(lost, "change")} cannot be sent: the case is no longer yours.` : "",
  ];
  const text = trouble === "other-person" ? "" : [describeWaiting(waiting), ...notice].filter(Boolean).join(" ");
  status.dataset.state = waiting ? (trouble ?? "saving") : notice.some(Boolean) ? "late" : "saved";
  status.dataset.waiting = String(waiting);
  status.hidden = !text;
  if (status.firstChild?.textContent === text) return;
  status.replaceChildren(text);
  if (!text || !notice.some(Boolean)) return;
  const dismiss = Object.assign(make("button", "", "Dismiss"), { type: "button" });
  dismiss.addEventListener("click", () => void outbox.remove([...late, ...stranded]).then(() => rounds.ask()));
  status.append(" ", dismiss);
}

const rounds = new Rounds(async () => {
  const entries = await outbox.list();
  show(entries);
  trouble = null;
  for (const url of new Set(entries.filter((entry) => entry.kind !== "late").map((entry) => entry.url))) {
    try {
      if (!unknownReads.has(url)) await deliver(connection, outbox, url);
    } catch (error) {
      if (error instanceof Refusal && error.status === 404) unknownReads.add(url);
      else trouble = error instanceof Unreachable ? error.trouble : "offline";
    }
  }
  show(await outbox.list());
  return RETRY_MS;
});
outbox.changedElsewhere.on(() => void rounds.ask());
void rounds.run();
