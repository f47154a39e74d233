import { Minimap, STAIN_NAMES, toScreen, type Viewer } from "../viewer";
import type { Coverage } from "./coverage";
import { byId, setText } from "./page";
import type { Read } from "./read";
import type { Config } from "./types";
import { percent } from "./wording";

/** The minimap, clear where the case has been seen and dotted with the marks, and the share seen in each stain. */
export function showOverview(config: Config, read: Read, viewer: Viewer, coverage: Coverage): void {
  const holder = byId("minimap");
  const minimap = new Minimap(viewer, holder.clientWidth, (context, frame) => {
    coverage.paintUnseen(context, frame);
    for (const mark of read.content?.marks ?? []) {
      const { x, y } = toScreen(frame, mark);
      context.fillStyle = config.labels[mark.label]!.colour;
      context.fillRect(x - 1.5, y - 1.5, 3, 3);
    }
  });
  holder.append(minimap.element);

  let [marks, stains] = [read.content?.marks, ""];
  read.changed.on(() => {
    if (marks !== read.content?.marks) minimap.repaint();
    marks = read.content?.marks;
  });
  viewer.painted.on(() => {
    if (stains !== coverage.stainsShown.join()) minimap.repaint();
    stains = coverage.stainsShown.join();
  });
  coverage.grew.on(() => {
    for (const stain of config.image.stains) {
      setText(byId(`seen-${stain}`), `${STAIN_NAMES[stain]} ${percent(coverage.share(stain))}`);
    }
    minimap.repaint();
  });
}
