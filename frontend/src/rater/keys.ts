// The keyboard. The list that the rater sees is in the page's template.
import type { Viewer } from "../viewer";
import type { Display } from "./display";
import type { Gallery } from "./gallery";
import type { Marking } from "./marking";
import { byId, labelFor, say, tissueIsShown } from "./page";
import type { Screening } from "./screening";
import type { Label } from "./types";

const OPACITY_STEP = 0.1;

interface Parts {
  viewer: Viewer;
  marking: Marking;
  display: Display;
  screening: Screening | null;
  gallery: Gallery | null;
}

export function listenToKeys(labels: Label[], { viewer, marking, display, screening, gallery }: Parts): void {
  const sight = byId("sight");

  /** The first press shows the sight in the middle of the view; later ones act as a click there. */
  function markAtSight(): void {
    if (!sight.hidden) return void marking.markOrSelect(viewer.frame);
    sight.hidden = false;
    say("Bring a cell into the sight with the arrow keys (finely with Shift), then press Enter.");
  }

  const repeating: Record<string, () => void> = {
    a: () => display.changeOpacity(-OPACITY_STEP),
    d: () => display.changeOpacity(OPACITY_STEP),
  };
  // Holding one of these down must not race through fields or undo an afternoon's work.
  const single: Record<string, (event: KeyboardEvent) => void> = {
    " ": (event) => (event.shiftKey ? screening?.previous() : screening?.next()),
    pagedown: () => screening?.next(),
    pageup: () => screening?.previous(),
    r: () => screening?.recentre(),
    "0": () => viewer.fit(undefined, true),
    f: () => display.flip(true),
    s: () => display.toggleSideBySide(),
    h: () => marking.toggleHidden(),
    g: () => gallery?.open(),
    c: () => byId("open-comment").click(),
    i: () => byId("open-instructions")?.click(),
    "?": () => byId("open-keys").click(),
    enter: markAtSight,
    delete: () => marking.removeSelected(),
    backspace: () => marking.removeSelected(),
    escape: () => {
      marking.select(null);
      sight.hidden = true;
    },
  };
  const withControl: typeof single = {
    z: (event) => (event.shiftKey ? marking.redo() : marking.undo()),
    y: () => marking.redo(),
  };

  addEventListener("keydown", (event) => {
    if (!tissueIsShown() || event.altKey) return;
    const [key, target] = [event.key.toLowerCase(), event.target as Element];
    if (target.matches("button, a") && [" ", "enter"].includes(key)) return;
    if (target.matches("input") && /^(arrow|page)/.test(key)) return;
    if (viewer.navigate(event)) return;
    const label = labelFor(labels, event);
    const plain = label >= 0 ? () => marking.useLabel(label) : (repeating[key] ?? single[key]);
    const action = event.ctrlKey || event.metaKey ? withControl[key] : plain;
    if (!action) return;
    event.preventDefault();
    if (!event.repeat || key in repeating) action(event);
  });
  addEventListener("keyup", (event) => event.key.toLowerCase() === "f" && display.flip(false));
  addEventListener("blur", () => display.flip(false));
  viewer.tapped.on(() => (sight.hidden = true));

  // After the mouse has used a control, the space bar must mean the next field again, not that control.
  const backToTissue = () => tissueIsShown() && viewer.element.focus({ preventScroll: true });
  let usingPointer = false;
  addEventListener("pointerdown", () => (usingPointer = true), { capture: true });
  addEventListener("keydown", (event) => event.key === "Tab" && (usingPointer = false), { capture: true });
  addEventListener("click", (event) => event.detail > 0 && backToTissue());
  document.addEventListener("close", () => usingPointer && backToTissue(), { capture: true });
}
