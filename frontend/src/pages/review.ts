// Candidate review: one key for each verdict, crop after crop.
import { Connection, Refusal } from "../rater/connection";
import { Outbox } from "../rater/outbox";
import { byId, labelButtons, labelFor, onClick, reloadOnReturn, say, setText, tissueIsShown } from "../rater/page";
import { PreviewRead, type Read } from "../rater/read";
import { SavedRead } from "../rater/saving";
import { StatusView } from "../rater/status";
import type { PageConfig } from "../rater/types";
import { commentOn } from "../review/comments";
import { Context } from "../review/context";
import { Crops, keyOf } from "../review/crops";
import { Queue, type Candidate, type Offers } from "../review/queue";
import { Timing } from "../review/timing";

interface Config extends PageConfig {
  reads: string[];
  total: number;
  judged: number;
  preview: Offers | null;
}

const NUMBERS = new Intl.NumberFormat("en-GB");
const UNREACHABLE = "The server cannot be reached, so the review is not finished. Your verdicts are kept: try again.";

reloadOnReturn();
const config: Config = JSON.parse(byId("config").textContent!);
const outbox = await Outbox.open(config.person);
const connection = new Connection(config.person, config.csrf);

async function open(url: string): Promise<[Offers, Read]> {
  if (config.preview) return [config.preview, new PreviewRead(config.list_url)];
  const offers = await connection.request<Offers>("POST", `${url}/candidates`, {});
  return [offers, new SavedRead({ ...config, url }, outbox)];
}

const queue = new Queue(config.reads, config.judged, open);
const status = new StatusView(queue);
const crops = new Crops(byId("crop"));
const context = new Context();
const timing = new Timing();
const verdictButtons = labelButtons(config.labels, judge);
const candidateButtons = [...verdictButtons, ...["context", "open-comment"].map(byId<HTMLButtonElement>)];
let present: Candidate | undefined;

function show(): void {
  const [first, ...coming] = queue.content ? queue.coming : [];
  const last = queue.content ? queue.last : undefined;
  if (!first || !present || keyOf(first) !== keyOf(present)) context.close();
  present = first;
  crops.show(present, last ? [...coming, last] : coming);
  timing.follow(present?.part.read);
  setText(byId("progress"), `${NUMBERS.format(queue.judged)} of ${NUMBERS.format(config.total)} judged`);
  setText(byId("last"), last ? `Last verdict: ${config.labels[last.part.verdicts.get(last.id)!]!.name}` : "");
  for (const button of candidateButtons) button.disabled = queue.isAllJudged;
  byId<HTMLButtonElement>("undo").disabled = !last;
  byId("all-judged").hidden = !queue.isAllJudged;
}

function judge(label: number): void {
  if (present && crops.isSharp) queue.judge(present, label);
  else if (!queue.isAllJudged) say("The picture is still loading, so this key was not taken.");
}

function toggleContext(): void {
  if (context.viewer) context.close();
  else if (present) context.open(present);
}

async function finish(): Promise<void> {
  status.setLeaving(true);
  try {
    await queue.finishAll();
    location.assign(config.list_url);
  } catch (error) {
    status.setLeaving(false);
    say(error instanceof Refusal ? error.message : UNREACHABLE);
  }
}

const comment = () => present && commentOn(present);
const showInstructions = () => byId<HTMLDialogElement>("instructions")?.showModal();
const KEYS: Record<string, () => void> = {
  " ": toggleContext,
  escape: () => context.close(),
  backspace: () => queue.undo(),
  c: comment,
  i: showInstructions,
};

addEventListener("keydown", (event) => {
  if (!tissueIsShown() || event.altKey || context.viewer?.navigate(event)) return;
  const [key, label] = [event.key.toLowerCase(), labelFor(config.labels, event)];
  if (key === " " && (event.target as Element).matches("button, a")) return;
  const plain = label >= 0 ? () => judge(label) : KEYS[key];
  const action = event.ctrlKey || event.metaKey ? key === "z" && KEYS.backspace : plain;
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not race through candidates that nobody has seen.
  if (!event.repeat) action();
});
// After the mouse has used a button, the space bar must mean the context again.
addEventListener("click", ({ detail, target }) => detail > 0 && (target as Element).closest("button")?.blur());

byId("labels").append(...verdictButtons);
onClick("context", toggleContext);
onClick("open-comment", comment);
onClick("undo", () => queue.undo());
onClick("finish", () => void finish());
byId("open-instructions")?.addEventListener("click", showInstructions);
queue.changed.on(show);
queue.warned.on(say);
show();
