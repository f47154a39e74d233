// Guided screening: stepping through the case field by field.
import { contains, distance, rectToScreen, STAIN_NAMES, visibleRect } from "../viewer";
import type { Frame, Point, Rect, Stain, View, Viewer } from "../viewer";
import type { Coverage } from "./coverage";
import { planFields } from "./fields";
import { byId, onClick, say, setText } from "./page";
import type { Place } from "./types";

const CORNER_PX = 28;

export class Screening {
  private fields: View[] = [];
  /** The pane's size for which the fields were planned. */
  private plannedFor = "";
  /** The field last stepped to. In a pane of another size its number means nothing. */
  private last: { index: number; centre: Point; plannedFor: string };
  /** The field just left. Its corners show where the new tissue begins. */
  private left: Rect | null = null;

  constructor(
    private readonly viewer: Viewer,
    private readonly coverage: Coverage,
    private readonly magnification: number,
    resumed: Place | null,
  ) {
    this.last = { index: 0, centre: resumed ?? viewer.frame, plannedFor: "" };
    this.plan();
    const field = this.fields[resumed?.field ?? -1];
    if (!resumed) this.goTo(0);
    else if (field && contains(this.rectOf(field), resumed)) this.arriveAt(resumed.field!);
    viewer.painted.on(() => this.plan());
    viewer.decorate((context, frame) => this.paintCorners(context, frame));
    coverage.grew.on(() => this.show());
    onClick("next-field", () => this.next());
    onClick("previous-field", () => this.previous());
  }

  /** The present field's number, from 0. */
  get index(): number {
    if (this.onPlan) return this.last.index;
    const distances = this.fields.map((field) => distance(field, this.last.centre));
    return distances.indexOf(Math.min(...distances));
  }

  next(): void {
    this.plan();
    const next = this.nextIndex();
    if (next === undefined) this.sayDone();
    else if (next === this.index && this.onPlan) say("This field is not fully seen yet.");
    else if (next <= this.index) say("Back to a part that you have not seen yet.");
    if (next !== undefined) this.goTo(next);
  }

  previous(): void {
    this.plan();
    this.goTo(Math.max(0, this.index - 1));
  }

  /** Back to the present field, after a closer look or a stroll. */
  recentre(): void {
    this.viewer.goTo(this.fields[this.index]!, true);
  }

  goToUnseen(stain: Stain): void {
    this.plan();
    this.goTo(this.firstUnseen([stain]) ?? this.index);
  }

  private get onPlan(): boolean {
    return this.last.plannedFor === this.plannedFor;
  }

  /** After the last field come those that were missed. So they do when the fields are new, lest a strip be skipped. */
  private nextIndex(): number | undefined {
    const following = this.index + 1 < this.fields.length ? this.index + 1 : undefined;
    return (this.onPlan ? following : undefined) ?? this.firstUnseen(this.coverage.stainsShown) ?? following;
  }

  private firstUnseen(stains: Stain[]): number | undefined {
    const index = this.fields.findIndex((field) => this.coverage.firstUnseen(this.rectOf(field), stains));
    return index < 0 ? undefined : index;
  }

  private rectOf(field: View): Rect {
    return visibleRect({ ...this.viewer.frame, ...field });
  }

  private goTo(index: number): void {
    this.left = this.onPlan && index !== this.index ? this.rectOf(this.fields[this.index]!) : null;
    this.viewer.redecorate();
    this.viewer.goTo(this.fields[index]!);
    this.arriveAt(index);
  }

  private arriveAt(index: number): void {
    this.last = { index, centre: this.fields[index]!, plannedFor: this.plannedFor };
    this.show();
  }

  private plan(): void {
    const { frame, image } = this.viewer;
    const size = `${frame.width} ${frame.height}`;
    if (size === this.plannedFor) return;
    this.plannedFor = size;
    this.fields = planFields(image, { ...frame, scale: this.viewer.scaleAt(this.magnification) });
    this.show();
  }

  private sayDone(): void {
    const hidden = this.viewer.image.stains.find((stain) => this.coverage.share(stain) < 1);
    if (hidden) say(`That was the last field, but you have not seen all of the ${STAIN_NAMES[hidden]}.`);
    else say("You have seen the whole case. Check your marks, then finish it.");
  }

  private paintCorners(context: CanvasRenderingContext2D, frame: Frame): void {
    if (!this.left) return;
    const { x, y, width, height } = rectToScreen(frame, this.left);
    context.beginPath();
    for (const [cornerX, inwardsX] of [
      [x, CORNER_PX],
      [x + width, -CORNER_PX],
    ] as const) {
      for (const [cornerY, inwardsY] of [
        [y, CORNER_PX],
        [y + height, -CORNER_PX],
      ] as const) {
        context.moveTo(cornerX + inwardsX, cornerY);
        context.lineTo(cornerX, cornerY);
        context.lineTo(cornerX, cornerY + inwardsY);
      }
    }
    context.lineWidth = 4;
    context.stroke();
    context.lineWidth = 2;
    context.strokeStyle = "#ffffff";
    context.stroke();
  }

  private show(): void {
    setText(byId("field"), `Field ${this.index + 1}/${this.fields.length}`);
    const next = this.fields[this.nextIndex() ?? -1];
    this.viewer.loadAhead(next ? [next] : []);
  }
}
