// The rater's own marks as crops, to check and relabel before finishing.
import { make, paintCrop, type Viewer } from "../viewer";
import type { History } from "./history";
import { button, byId, labelButtons, labelFor, onClick, pressOnly, setText } from "./page";
import type { Read } from "./read";
import type { Config, Mark } from "./types";
import { counted } from "./wording";

const CROP_SIDE = 144;
const CROP_MAGNIFICATION = 40;

interface Card {
  /** As last seen. A removed mark keeps its card until the gallery closes, so that nothing jumps. */
  mark: Mark;
  present: boolean;
  element: HTMLElement;
  canvases: HTMLCanvasElement[];
  labels: HTMLButtonElement[];
  name: HTMLElement;
  removal: HTMLButtonElement;
  stops: (() => void)[];
}

export class Gallery {
  private readonly dialog = byId<HTMLDialogElement>("gallery");
  private readonly list = byId("crops");
  private cards: Card[] = [];
  /** Only the crops in sight hold pixels, so thousands of marks are no burden. */
  private readonly inSight = new IntersectionObserver(
    (entries) => entries.forEach((entry) => this.paint(this.cardAt(entry.target), entry.isIntersecting)),
    { root: this.list, rootMargin: "200px" },
  );

  /** `visit` shows a mark in the viewer. */
  constructor(
    private readonly config: Config,
    private readonly read: Read,
    private readonly viewer: Viewer,
    private readonly history: History,
    private readonly visit: (mark: Mark) => void,
  ) {
    onClick("open-gallery", () => this.open());
    read.changed.on(() => this.dialog.open && this.update());
    this.dialog.addEventListener("keydown", (event) => this.handleKey(event));
    this.dialog.addEventListener("close", () => this.dialog.open || this.clear());
  }

  open(): void {
    this.clear();
    this.update();
    this.dialog.showModal();
    this.cards[0]?.element.querySelector("button")!.focus();
  }

  private clear(): void {
    this.inSight.disconnect();
    for (const card of this.cards.splice(0)) this.paint(card, false);
    this.list.replaceChildren();
  }

  private update(): void {
    const marks = new Map(this.read.content?.marks.map((mark) => [mark.id, mark]));
    const known = new Set(this.cards.map((card) => card.mark.id));
    for (const mark of marks.values()) if (!known.has(mark.id)) this.addCard(mark);
    for (const card of this.cards) {
      card.present = marks.has(card.mark.id);
      card.mark = marks.get(card.mark.id) ?? card.mark;
      card.element.classList.toggle("removed", !card.present);
      pressOnly(card.labels, card.present ? card.mark.label : undefined);
      setText(card.name, card.present ? this.config.labels[card.mark.label]!.name : "Removed");
      setText(card.removal, card.present ? "Remove" : "Restore");
    }
    setText(byId("gallery-count"), counted(marks.size, "mark"));
    byId("gallery-empty").hidden = this.cards.length > 0;
  }

  private addCard(mark: Mark): void {
    const { labels: choices, image } = this.config;
    const canvases = image.stains.map(() => make("canvas", ""));
    const show = () => {
      this.dialog.close();
      this.visit(card.mark);
    };
    const crops = button(show, ...canvases.map((canvas) => make("span", "crop", canvas)));
    Object.assign(crops, { className: "crops", ariaLabel: `Show mark ${this.cards.length + 1} in the case` });
    const labels = choices.length > 1 ? labelButtons(choices, (label) => this.relabel(card, label)) : [];
    for (const each of labels) each.querySelector(".name")!.className = "visually-hidden";
    const [name, removal] = [make("span", "name"), button(() => this.removeOrRestore(card))];
    name.hidden = !labels.length;
    const element = make("li", "", crops, name, make("div", "choices", ...labels, removal));
    const card: Card = { mark, present: true, element, canvases, labels, name, removal, stops: [] };
    this.cards.push(card);
    this.list.append(element);
    this.inSight.observe(element);
  }

  private paint(card: Card | undefined, inSight: boolean): void {
    if (!card) return;
    for (const stop of card.stops.splice(0)) stop();
    const { viewer } = this;
    const size = { width: CROP_SIDE, height: CROP_SIDE, scale: viewer.scaleAt(CROP_MAGNIFICATION) };
    const frame = { ...viewer.frame, ...size, x: card.mark.x, y: card.mark.y };
    card.canvases.forEach((canvas, index) => {
      if (inSight) card.stops.push(paintCrop(canvas, viewer.tiles, frame, viewer.image.stains[index]!));
      else canvas.width = 0;
    });
  }

  private relabel(card: Card, label: number): void {
    if (card.present) this.history.relabel(card.mark, label);
    else this.history.restore({ ...card.mark, label });
  }

  private removeOrRestore(card: Card): void {
    if (card.present) this.history.remove(card.mark);
    else this.history.restore(card.mark);
  }

  private cardAt(target: EventTarget | null): Card | undefined {
    return this.cards.find((card) => card.element.contains(target as Node));
  }

  private handleKey(event: KeyboardEvent): void {
    const [key, control] = [event.key.toLowerCase(), event.ctrlKey || event.metaKey];
    if (event.altKey || (event.repeat && !key.startsWith("arrow"))) return;
    const [card, label] = [this.cardAt(event.target), labelFor(this.config.labels, event)];
    const columns = this.cards.filter(({ element }) => element.offsetTop === this.cards[0]!.element.offsetTop).length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (control && key === "z" && !event.shiftKey) this.history.undo();
    else if (control && (key === "z" || key === "y")) this.history.redo();
    else if (control) return;
    else if (key === "g") this.dialog.close();
    else if (!card) return;
    else if (label >= 0) this.relabel(card, label);
    else if (key === "delete" || key === "backspace") this.removeOrRestore(card);
    else if (step) this.cards[this.cards.indexOf(card) + step]?.element.querySelector("button")!.focus();
    else return;
    // The page would otherwise take the key that closed the gallery for one that opens it.
    event.stopPropagation();
    event.preventDefault();
  }
}
