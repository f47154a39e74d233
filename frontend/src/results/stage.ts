// The viewer of a case whose marks are only looked at.
import { showImage } from "../slides/drawing";
import { button, byId } from "../slides/page";
import { make, opacitySlider, type ImageInfo, type Point, type Viewer } from "../viewer";

const HIGH_POWER = 40;

export function showCase(image: ImageInfo, quarterTurns = 0): Viewer {
  const viewer = showImage(byId("viewer"), byId("tools"), image, quarterTurns);
  if (image.stains.includes("phh3")) {
    const showBoth = (on: boolean) => (both.ariaPressed = String((viewer.sideBySide = on)));
    const both = button("Side by side", "", () => showBoth(!viewer.sideBySide));
    const slider = opacitySlider(viewer, (opacity) => {
      showBoth(false);
      viewer.opacity = opacity;
    });
    byId("tools").append(slider, make("div", "viewer-buttons", both));
    showBoth(false);
  }
  return viewer;
}

export function lookAt(viewer: Viewer, { x, y }: Point): void {
  viewer.goTo({ x, y, scale: viewer.scaleAt(HIGH_POWER) });
}
