// A label set's points on one case.
import { showCase } from "../results/stage";
import { stepThrough, type LabelledPoint } from "../results/stepping";
import { CHOSEN, OTHER } from "../slides/drawing";
import { pageData } from "../slides/page";
import type { ImageInfo } from "../viewer";

const { image, points } = pageData<{ image: ImageInfo; points: (LabelledPoint & { counts: boolean })[] }>()!;
const viewer = showCase(image);
viewer.marks = points.map((point) => ({ ...point, shape: point.counts ? 0 : 1, colour: point.counts ? CHOSEN : OTHER }));
stepThrough(viewer, () => points);
