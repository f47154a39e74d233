// The case around the present candidate, in the full viewer.
import { byId } from "../rater/page";
import { magnificationButtons, opacitySlider, scaleBar, Viewer } from "../viewer";
import type { Candidate } from "./queue";

const MAGNIFICATION = 40;

export class Context {
  viewer: Viewer | null = null;

  open({ x, y, part }: Candidate): void {
    this.show(true);
    const viewer = (this.viewer = new Viewer(byId("viewer"), part.image, part.quarter_turns));
    viewer.element.append(scaleBar(viewer));
    byId("tools").append(magnificationButtons(viewer));
    viewer.opacity = 0.5;
    if (part.image.stains.includes("phh3")) byId("tools").append(opacitySlider(viewer));
    viewer.marks = [{ x, y, shape: 0, colour: "#00e676" }];
    viewer.goTo({ x, y, scale: viewer.scaleAt(MAGNIFICATION) });
  }

  close(): void {
    if (!this.viewer) return;
    this.viewer.destroy();
    this.viewer = null;
    delete byId("viewer").dataset.tiles;
    byId("tools").replaceChildren();
    this.show(false);
  }

  private show(shown: boolean): void {
    byId("viewer").hidden = !shown;
    byId("crop").hidden = shown;
    byId("context").ariaPressed = String(shown);
  }
}
