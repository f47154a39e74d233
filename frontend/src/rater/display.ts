// How the tissue is shown: the overlay, side by side, brightness and contrast. They carry over to the next case.
import { clamp, opacitySlider, type Stain, type Viewer } from "../viewer";
import { byId, onClick } from "./page";
import type { Config } from "./types";

const DEFAULTS = { opacity: 0.5, sideBySide: false, brightness: 1, contrast: 1 };
type Settings = typeof DEFAULTS;

export class Display {
  private settings = DEFAULTS;
  private flipped = false;

  constructor(
    private readonly viewer: Viewer,
    private readonly config: Config,
  ) {
    this.withStorage((key) => (this.settings = { ...DEFAULTS, ...JSON.parse(localStorage.getItem(key) ?? "{}") }));
    for (const name of ["brightness", "contrast"] as const) {
      const slider = byId<HTMLInputElement>(name);
      slider.addEventListener("input", () => this.change({ [name]: slider.valueAsNumber }));
    }
    onClick("reset-picture", () => this.change({ brightness: 1, contrast: 1 }));
    if (this.canSplit) onClick("side-by-side", () => this.toggleSideBySide());
    this.apply();
    if (this.hasOverlay) byId("overlay").prepend(opacitySlider(viewer, (opacity) => this.setOpacity(opacity)));
  }

  /** What is stored with a mark: null where no overlay is on screen. */
  get opacityShown(): number | null {
    return this.hasOverlay && !this.viewer.sideBySide ? this.viewer.opacity : null;
  }

  changeOpacity(by: number): void {
    if (this.hasOverlay) this.setOpacity(clamp(Math.round(100 * (this.settings.opacity + by)) / 100, 0, 1));
  }

  /** While flipped, the stain that was fainter shows alone. From an even blend, that is the H&E. */
  flip(flipped: boolean): void {
    this.flipped = flipped;
    this.apply();
  }

  toggleSideBySide(): void {
    if (this.canSplit) this.change({ sideBySide: !this.settings.sideBySide });
  }

  showAlone(stain: Stain): void {
    this.setOpacity(stain === "he" ? 0 : 1);
  }

  private get hasOverlay(): boolean {
    return this.config.image.stains.includes("phh3");
  }

  private get canSplit(): boolean {
    return this.hasOverlay && this.config.aids.side_by_side;
  }

  /** Asking for an opacity is asking for the overlay. */
  private setOpacity(opacity: number): void {
    this.change({ opacity, sideBySide: false });
  }

  private change(changes: Partial<Settings>): void {
    this.settings = { ...this.settings, ...changes };
    this.withStorage((key) => localStorage.setItem(key, JSON.stringify(this.settings)));
    this.apply();
  }

  private apply(): void {
    const { opacity, sideBySide, brightness, contrast } = this.settings;
    this.viewer.opacity = this.flipped ? +(opacity < 0.5) : opacity;
    this.viewer.sideBySide = sideBySide && this.canSplit;
    this.viewer.adjust(brightness, contrast);
    if (this.canSplit) byId("side-by-side").ariaPressed = String(sideBySide);
    byId<HTMLInputElement>("brightness").valueAsNumber = brightness;
    byId<HTMLInputElement>("contrast").valueAsNumber = contrast;
    byId<HTMLButtonElement>("reset-picture").disabled = brightness === 1 && contrast === 1;
  }

  private withStorage(use: (key: string) => void): void {
    try {
      if (!this.config.preview) use(`mitostudy display ${this.config.person}`);
    } catch {
      // A browser that stores nothing starts each case from the defaults.
    }
  }
}
