// Placing regions of a set area on a slide. Each becomes a case.
import { api } from "../app/api";
import { clamp, grown, make, type Point, type Rect, type Viewer } from "../viewer";
import { CHOSEN, drawRegion, fromSlide, onPointing, OTHER, toSlide, type SlideImage } from "./drawing";
import { button, byId, onSubmit, sendFrom } from "./page";

export interface CaseData {
  id: number;
  name: string;
  /** In slide pixels; null for the whole image. */
  region: Rect | null;
  /** What further regions of the same section take over. */
  shared: object;
}

export interface SlideData {
  image: SlideImage;
  slide_id: number;
  stem: string;
  taken: string[];
  /** The case that the first region is for. */
  case: CaseData | null;
  others: CaseData[];
  next: string;
}

interface Placed {
  name: string;
  rect: Rect;
}

const OWN_SHAPE = "own";

export class RegionForm {
  private readonly placed: Placed[] = [];
  /** The region that a click moves; one past the last when a click adds one. */
  private current = 0;
  private ownShape: [number, number] = [1, 1];
  private readonly form = byId<HTMLFormElement>("regions");

  constructor(
    private readonly viewer: Viewer,
    private readonly data: SlideData,
  ) {
    for (const name of ["area", "shape"]) {
      // The cases of a study are placed one after another, all with one size.
      const [control, key] = [this.control(name), `mitostudy.region.${name}`];
      control.value = sessionStorage.getItem(key) ?? control.value;
      control.addEventListener("input", () => {
        if (control.value && control.value !== OWN_SHAPE) sessionStorage.setItem(key, control.value);
        this.resize();
      });
    }
    if (data.case?.region) this.startFrom(data.case.name, fromSlide(data.case.region, data.image));
    onPointing(viewer, (point) => this.place(point));
    viewer.hovered.on(() => viewer.redecorate());
    viewer.decorate((context, frame) => {
      this.placed.forEach(({ rect, name }) => drawRegion(context, frame, rect, CHOSEN, name));
      const coming = this.current === this.placed.length && viewer.pointer && this.around(viewer.pointer);
      context.globalAlpha = 0.6;
      if (coming) drawRegion(context, frame, coming, "#ffffff");
    });
    byId("another").addEventListener("click", () => this.choose(this.placed.length));
    onSubmit(this.form, () =>
      this.save(this.placed.map(({ name, rect }) => ({ name, region: toSlide(rect, data.image) }))),
    );
    byId("whole").addEventListener("click", () => {
      const { warning } = byId("whole").dataset;
      if (!warning || confirm(warning))
        void sendFrom(this.form, () => this.save([{ name: this.freeName(), region: "whole" }]));
    });
    this.show();
  }

  /** A region that is only moved keeps its size to the pixel. */
  private startFrom(name: string, rect: Rect): void {
    const { mpp_x, mpp_y } = this.data.image;
    this.placed.push({ name, rect });
    this.ownShape = [rect.width * mpp_x!, rect.height * mpp_y!];
    this.control("area").value = String(+((this.ownShape[0] * this.ownShape[1]) / 1e6).toPrecision(6));
    this.control("shape").append(new Option("As it is", OWN_SHAPE, true, true));
  }

  private control(name: string): HTMLInputElement {
    return this.form.elements.namedItem(name) as HTMLInputElement;
  }

  private get size(): { width: number; height: number } {
    const shape = this.control("shape").value;
    const [across, down] = shape === OWN_SHAPE ? this.ownShape : (shape.split(":").map(Number) as [number, number]);
    const unitUm = Math.sqrt((Number(this.control("area").value) * 1e6) / (across * down));
    const { mpp_x, mpp_y } = this.data.image;
    return { width: Math.round((across * unitUm) / mpp_x!), height: Math.round((down * unitUm) / mpp_y!) };
  }

  /** The region with this middle, pushed inside the scanned part. Null if it has no room there. */
  private around(middle: Point): Rect | null {
    const [{ width, height }, image] = [this.size, this.data.image];
    if (!(width > 0 && height > 0 && width <= image.width && height <= image.height)) return null;
    const x = clamp(Math.round(middle.x - width / 2), 0, image.width - width);
    return { x, y: clamp(Math.round(middle.y - height / 2), 0, image.height - height), width, height };
  }

  private freeName(): string {
    const { stem, taken } = this.data;
    const used = new Set([...taken, ...this.placed.map(({ name }) => name)]);
    let name = stem;
    for (let number = 2; used.has(name); number++) name = `${stem} region ${number}`;
    return name;
  }

  private place(middle: Point): void {
    const rect = this.around(middle);
    if (!rect) return this.control("area").focus();
    const name =
      this.placed[this.current]?.name ?? (this.current === 0 ? this.data.case?.name : null) ?? this.freeName();
    this.placed[this.current] = { name, rect };
    this.show();
  }

  private resize(): void {
    for (const one of this.placed) {
      one.rect = this.around({ x: one.rect.x + one.rect.width / 2, y: one.rect.y + one.rect.height / 2 }) ?? one.rect;
    }
    this.show();
  }

  private choose(index: number): void {
    this.current = index;
    const rect = this.placed[index]?.rect;
    if (rect) this.viewer.fit(grown(rect, rect.width / 4), true);
    this.show();
    this.viewer.element.focus();
  }

  private show(): void {
    const [{ width, height }, fits] = [this.size, this.around({ x: 0, y: 0 }) !== null];
    const size = `${width.toLocaleString("en-GB")} × ${height.toLocaleString("en-GB")} px.`;
    const adding = this.current > 0 && this.current === this.placed.length;
    byId("region-size").className = fits ? "hint" : "notice";
    byId("region-size").textContent = fits
      ? `${size} ${adding ? "Click the middle of the next region." : "Raters also see a dimmed margin round it."}`
      : "A region of this area does not fit on the slide. Give a smaller one, or take the whole image.";
    byId("region-list").replaceChildren(...this.placed.map((one, index) => this.row(one, index)));
    byId<HTMLButtonElement>("save").disabled = !this.placed.length || !fits;
    byId("another").parentElement!.hidden = !this.placed.length || adding;
    this.viewer.redecorate();
  }

  private row(one: Placed, index: number): HTMLElement {
    const show = button(String(index + 1), "small", () => this.choose(index));
    Object.assign(show, { ariaPressed: String(index === this.current), title: "Show and move this region" });
    if (index === 0 && this.data.case) return make("li", "", show, make("span", "", one.name));
    const name = Object.assign(make("input", ""), {
      value: one.name,
      required: true,
      ariaLabel: `Name of region ${index + 1}`,
    });
    name.name = `cases.${index - (this.data.case ? 1 : 0)}.name`;
    name.addEventListener("input", () => {
      one.name = name.value;
      this.viewer.redecorate();
    });
    const remove = button("Remove", "small quiet", () => {
      this.placed.splice(index, 1);
      this.choose(this.placed.length);
    });
    return make("li", "", show, name, remove);
  }

  private async save(chosen: { name: string; region: Rect | "whole" }[]): Promise<string> {
    const { case: own, slide_id, next } = this.data;
    if (own) await api("PUT", `/api/v1/cases/${own.id}/region`, { region: chosen.shift()!.region });
    const shared = own?.shared ?? { phh3_slide_id: Number(this.control("phh3_slide_id").value) || null };
    const cases = chosen.map((one) => ({ ...one, ...shared, he_slide_id: slide_id }));
    if (cases.length) await api("POST", "/api/v1/cases/batch", { cases });
    return next;
  }
}

export function showOtherCases(viewer: Viewer, { others, image }: SlideData): void {
  viewer.decorate((context, frame) => {
    for (const { region, name } of others) drawRegion(context, frame, fromSlide(region!, image), OTHER, name);
  });
}
