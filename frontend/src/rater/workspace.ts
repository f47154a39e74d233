// Puts the rater's page together around one viewer.
import { magnificationButtons, regionRect, scaleBar, Viewer, type Stain } from "../viewer";
import { Coverage } from "./coverage";
import { connectDialogs } from "./dialogs";
import { Display } from "./display";
import { Finishing } from "./finishing";
import { Gallery } from "./gallery";
import { History } from "./history";
import { listenToKeys } from "./keys";
import { Marking, type ShownMark } from "./marking";
import { showOverview } from "./overview";
import { byId, say } from "./page";
import { trackProgress } from "./progress";
import type { Read } from "./read";
import { Screening } from "./screening";
import type { StatusView } from "./status";
import type { Config, Mark, Snapshot } from "./types";

export function openWorkspace(config: Config, read: Read, status: StatusView, { view, seen }: Snapshot): void {
  const notices = byId("viewer").querySelectorAll(":scope > :not(#mark-menu)");
  const viewer = new Viewer<ShownMark>(byId("viewer"), config.image, config.quarter_turns);
  const power = config.screening_magnification;
  const highPower = viewer.scaleAt(power);
  viewer.element.append(scaleBar(viewer));
  byId("magnification").append(magnificationButtons(viewer));

  const display = new Display(viewer, config);
  const history = new History(read, () => display.opacityShown);
  const marking = new Marking(viewer, read, history, config.labels);
  const coverage = new Coverage(viewer, config.grid, power);
  showOverview(config, read, viewer, coverage);
  coverage.merge(seen);
  if (view) viewer.goTo({ x: view.x, y: view.y, scale: viewer.scaleAt(view.magnification) });
  const screening = config.aids.guided ? new Screening(viewer, coverage, power, view) : null;

  function visit({ id, x, y }: Mark): void {
    viewer.goTo({ x, y, scale: highPower });
    marking.select(id);
  }

  function goToUnseen(stain: Stain): void {
    if (!coverage.stainsShown.includes(stain)) display.showAlone(stain);
    if (screening) return screening.goToUnseen(stain);
    const cell = coverage.firstUnseen(regionRect(config.image), [stain]);
    if (cell) viewer.goTo({ x: cell.x + cell.width / 2, y: cell.y + cell.height / 2, scale: highPower });
  }

  const gallery = config.aids.gallery ? new Gallery(config, read, viewer, history, visit) : null;
  const reportProgress = trackProgress(read, viewer, coverage, screening);
  new Finishing(config, read, coverage, { reportProgress, goToUnseen, setLeaving: (on) => status.setLeaving(on) });
  connectDialogs(read);
  listenToKeys(config.labels, { viewer, marking, display, screening, gallery });

  read.warned.on(say);
  // A refused tile is the first sign of a closed read or an ended sign-in.
  viewer.tiles.refused.on((code) => (code === 401 || code === 404) && void read.refresh());
  const stopFollowing = read.changed.on(() => {
    if (!read.content) {
      stopFollowing();
      viewer.destroy();
      // Timers and late answers still write to these.
      viewer.element.append(...notices);
      byId("minimap").replaceChildren();
    } else if (read.content.seen !== seen) {
      coverage.merge((seen = read.content.seen));
    }
  });

  viewer.element.focus();
  if (!view)
    say(
      screening
        ? "Click a mitotic figure to mark it. Space goes to the next field."
        : "Click a mitotic figure to mark it.",
    );
}
