// What clicks, taps and keys do to marks. Nothing here can move a mark.
import { clamp, contains, distance, make, markRadius, regionRect, toScreen, visibleRect } from "../viewer";
import type { Frame, Look, Point, Tap, Viewer } from "../viewer";
import type { History, Step } from "./history";
import { button, byId, keyCap, labelButtons, lookOf, onClick, pressOnly, say, setText } from "./page";
import type { Read } from "./read";
import type { Label, Mark } from "./types";

export type ShownMark = Mark & Look;

/** A second click this soon after a new mark, and this near in screen pixels, is the rest of a double click. */
const DOUBLE_CLICK = { ms: 500, px: 20 };

export class Marking {
  private readonly choices: HTMLButtonElement[];
  private readonly counts: HTMLElement[];
  private readonly menu = byId("mark-menu");
  private readonly menuLabels: HTMLButtonElement[];
  private marks: Mark[] | null = null;
  private label = 0;
  private selectedId: string | null = null;
  private hidden = false;
  private lastAdded: Tap | null = null;

  constructor(
    private readonly viewer: Viewer<ShownMark>,
    private readonly read: Read,
    private readonly history: History,
    private readonly labels: Label[],
  ) {
    this.choices = labelButtons(labels, (index) => this.choose(index));
    this.counts = this.choices.map((choice) => choice.appendChild(make("span", "count")));
    byId("labels").append(...this.choices);
    this.menuLabels = labels.length > 1 ? labelButtons(labels, (index) => this.useLabel(index)) : [];
    const remove = button(() => this.removeSelected(), keyCap("Del"), make("span", "name", "Remove"));
    this.menu.append(...this.menuLabels, Object.assign(remove, { className: "label", ariaKeyShortcuts: "Delete" }));
    onClick("undo", () => this.undo());
    onClick("redo", () => this.redo());
    onClick("hide-marks", () => this.toggleHidden());

    viewer.tapped.on((tap) => this.tap(tap));
    viewer.decorate((context, frame) => this.paintSelection(context, frame));
    viewer.painted.on(() => this.placeMenu());
    viewer.hovered.on((point) => viewer.element.classList.toggle("over-mark", !!point && !!viewer.markAt(point)));
    read.changed.on(() => read.content && read.content.marks !== this.marks && this.show());
    this.choose(0);
    this.show();
  }

  /** Relabel the selected mark; with none selected, choose the label of the next marks. */
  useLabel(label: number): void {
    const mark = this.selected;
    if (!mark) return this.choose(label);
    this.history.relabel(mark, label);
    this.select(null);
    say(`Relabelled: ${this.labels[label]!.name}.`);
  }

  removeSelected(): void {
    if (this.selected) this.remove(this.selected);
    else say("Click a mark first, then remove it.");
  }

  /** Select the mark at this point, or make one. */
  markOrSelect(point: Point, evenOnAMark = false): boolean {
    if (this.hidden) this.toggleHidden();
    const near = evenOnAMark ? undefined : this.viewer.markAt(point);
    const selects = near && near.id !== this.selectedId;
    this.select(selects ? near.id : null);
    if (selects) say("This mark is selected. To mark a cell that touches it, hold Shift and click.");
    if (near) return false;
    // Rounding down to a hundredth of a pixel cannot carry a mark over the region's edge.
    const [x, y] = [Math.floor(100 * point.x) / 100, Math.floor(100 * point.y) / 100];
    if (!contains(regionRect(this.viewer.image), { x, y })) {
      say("Not marked: this is outside the region. A cell counts when its centre is inside.");
      return false;
    }
    this.history.add(x, y, this.label);
    return true;
  }

  select(id: string | null): void {
    this.selectedId = id;
    pressOnly(this.menuLabels, this.selected?.label);
    if (!this.selected && this.menu.contains(document.activeElement)) this.viewer.element.focus();
    this.placeMenu();
    this.viewer.redecorate();
  }

  toggleHidden(): void {
    this.hidden = !this.hidden;
    byId("hide-marks").ariaPressed = String(this.hidden);
    byId("marks-hidden").hidden = !this.hidden;
    this.selectedId = null;
    this.show();
  }

  undo(): void {
    this.tell("Undone", this.history.undo());
  }

  redo(): void {
    this.tell("Redone", this.history.redo());
  }

  private get selected(): Mark | undefined {
    return this.selectedId === null ? undefined : this.marks?.find((mark) => mark.id === this.selectedId);
  }

  private choose(label: number): void {
    this.label = label;
    pressOnly(this.choices, label);
  }

  private remove(mark: Mark): void {
    this.history.remove(mark);
    say("Mark removed. Undo brings it back.");
  }

  private tap(tap: Tap): void {
    if (tap.secondary) {
      const mark = this.viewer.markAt(tap);
      return mark && this.remove(mark);
    }
    const last = this.lastAdded;
    const soon = last && tap.event.timeStamp - last.event.timeStamp < DOUBLE_CLICK.ms;
    const near = last && distance(tap.event, last.event) < DOUBLE_CLICK.px;
    if (soon && near && distance(tap, last) * this.viewer.frame.scale < DOUBLE_CLICK.px) return;
    this.lastAdded = this.markOrSelect(tap, tap.event.shiftKey) ? tap : null;
  }

  /** An undone step may lie in another field; nothing should change out of sight. */
  private tell(verb: string, step: Step | undefined): void {
    if (!step) return;
    const { x, y } = (step.after ?? step.before)!;
    if (this.hidden) this.toggleHidden();
    if (!contains(visibleRect(this.viewer.frame), { x, y })) this.viewer.goTo({ x, y });
    const outcome = !step.after
      ? "is removed"
      : step.before
        ? `is now ${this.labels[step.after.label]!.name}`
        : "is back";
    say(`${verb}: the mark ${outcome}.`);
  }

  private show(): void {
    const marks = (this.marks = this.read.content?.marks ?? []);
    this.viewer.marks = this.hidden ? [] : marks.map((mark) => ({ ...mark, ...lookOf(this.labels, mark.label) }));
    this.counts.forEach((count, label) => setText(count, String(marks.filter((mark) => mark.label === label).length)));
    setText(byId("mark-count"), String(marks.length));
    byId<HTMLButtonElement>("undo").disabled = !this.history.canUndo;
    byId<HTMLButtonElement>("redo").disabled = !this.history.canRedo;
    this.select(this.selected?.id ?? null);
  }

  private paintSelection(context: CanvasRenderingContext2D, frame: Frame): void {
    if (!this.selected) return;
    const { x, y } = toScreen(frame, this.selected);
    context.beginPath();
    context.arc(x, y, this.selectionRadius, 0, 2 * Math.PI);
    context.lineWidth = 2;
    context.stroke();
    context.setLineDash([6, 6]);
    context.strokeStyle = "#ffffff";
    context.stroke();
  }

  private get selectionRadius(): number {
    return 1.55 * markRadius(this.viewer.image, this.viewer.frame.scale) + 5;
  }

  /** Beside the selected mark, never over it. A mark that leaves the view is no longer selected. */
  private placeMenu(): void {
    const [mark, { frame }] = [this.selected, this.viewer];
    if (mark && !contains(visibleRect(frame), mark)) return this.select(null);
    this.menu.hidden = !mark;
    if (!mark) return;
    const [{ x, y }, gap] = [toScreen(frame, mark), this.selectionRadius + 8];
    const { offsetWidth: width, offsetHeight: height } = this.menu;
    const left = x + gap + width <= frame.width ? x + gap : Math.max(0, x - gap - width);
    const top = clamp(y - height / 2, 0, frame.height - height);
    this.menu.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
  }
}
