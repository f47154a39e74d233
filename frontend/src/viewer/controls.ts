// The parts around the tissue. Each returns an element for the page to place, and follows the viewer by itself.
import { make } from "./dom";
import type { Viewer } from "./viewer";

const OBJECTIVES = [10, 20, 40];
const RATIOS = [0.25, 0.5, 1];
const LONGEST_BAR = 140;

/** A bar of a round length. It stays hidden for an image with no known resolution. */
export function scaleBar(viewer: Viewer): HTMLElement {
  const text = make("span", "");
  const bar = make("div", "viewer-scale", text);
  bar.hidden = true;
  viewer.painted.on(({ scale, turns }) => {
    const mpp = turns % 2 ? viewer.image.mpp_y : viewer.image.mpp_x;
    if (!mpp) return;
    const longestUm = (LONGEST_BAR * mpp) / scale;
    const decade = 10 ** Math.floor(Math.log10(longestUm));
    const um = decade * [5, 2, 1].find((step) => step * decade <= longestUm || step === 1)!;
    bar.hidden = false;
    bar.style.width = `${(um * scale) / mpp}px`;
    text.textContent = um >= 1000 ? `${um / 1000} mm` : `${um} µm`;
  });
  return bar;
}

/** "Fit", the usual objectives and the present magnification; percentages for an image with no known resolution. */
export function magnificationButtons(viewer: Viewer): HTMLElement {
  const known = viewer.image.mpp_x !== null;
  const name = (power: number) =>
    known ? `${+power.toFixed(power < 9.95 ? 1 : 0)}x` : `${+(100 * power).toPrecision(3)} %`;
  const button = (text: string, action: () => void) => {
    const element = make("button", "", text);
    element.type = "button";
    element.addEventListener("click", action);
    return element;
  };
  const powers = known ? OBJECTIVES : RATIOS;
  const buttons = powers.map((power) => button(name(power), () => viewer.goTo({ scale: viewer.scaleAt(power) }, true)));
  const present = make("span", "viewer-power");
  present.title = "Present magnification";
  const group = make(
    "div",
    "viewer-buttons",
    button("Fit", () => viewer.fit(undefined, true)),
    ...buttons,
    present,
  );
  group.role = "group";
  group.ariaLabel = "Magnification";
  viewer.painted.on(() => {
    const text = name(viewer.magnification);
    if (present.textContent === text) return;
    present.textContent = text;
    present.style.visibility = powers.map(name).includes(text) ? "hidden" : "";
    for (const each of buttons) each.ariaPressed = String(each.textContent === text);
  });
  return group;
}

/** The PHH3's opacity. `set` is told each new value, 0 to 1; by default it goes straight to the viewer. */
export function opacitySlider(
  viewer: Viewer,
  set: (opacity: number) => void = (opacity) => (viewer.opacity = opacity),
): HTMLElement {
  const slider = Object.assign(make("input", ""), { type: "range", min: "0", max: "100", step: "5" });
  const percent = make("span", "viewer-percent");
  slider.ariaLabel = "PHH3 opacity";
  slider.addEventListener("input", () => set(slider.valueAsNumber / 100));
  const follow = () => {
    slider.valueAsNumber = Math.round(100 * viewer.opacity);
    const text = viewer.sideBySide ? "both" : `${slider.value} %`;
    if (percent.textContent !== text) percent.textContent = slider.ariaValueText = text;
  };
  follow();
  viewer.painted.on(follow);
  return make("div", "viewer-opacity", make("span", "", "H&E"), slider, make("span", "", "PHH3"), percent);
}
