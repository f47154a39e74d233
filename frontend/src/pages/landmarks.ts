// Pairs of points on the two slides of a case, to register from.
import { api } from "../app/api";
import {
  CHOSEN,
  drawNumber,
  drawRegion,
  fromSlide,
  onPointing,
  OTHER,
  showImage,
  toSlide,
  type SlideImage,
} from "../slides/drawing";
import { button, byId, onSubmit, pageData } from "../slides/page";
import type { CaseData } from "../slides/regions";
import { contains, imageRect, make, type Point } from "../viewer";

const STAINS = [
  { id: "he", name: "H&E" },
  { id: "phh3", name: "PHH3" },
];
const data = pageData<{ case: CaseData; images: SlideImage[]; pairs: number[][] }>()!;
const viewers = STAINS.map(({ id }, side) => showImage(byId(id), byId(`${id}-tools`), data.images[side]!));

/** Each has a point for the H&E and one for the PHH3, as the viewers count. The last may lack one. */
const pairs: (Point | null)[][] = data.pairs.map((pair) =>
  data.images.map((image, side) => fromSlide({ x: pair[2 * side]!, y: pair[2 * side + 1]! }, image)),
);
const complete = () => pairs.filter((pair) => !pair.includes(null)) as Point[][];

function row(pair: (Point | null)[], index: number): HTMLElement {
  const visit = button(String(index + 1), "small", () =>
    pair.forEach((point, side) => point && viewers[side]!.goTo(point, true)),
  );
  visit.title = "Show this pair";
  const remove = button("Remove", "small quiet", () => {
    pairs.splice(index, 1);
    show();
  });
  return make("li", "", visit, make("span", "", pair.includes(null) ? "Half placed" : "Placed in both"), remove);
}

function show(): void {
  const [lacking, count] = [pairs.at(-1)?.indexOf(null) ?? -1, complete().length];
  byId("prompt").textContent =
    lacking >= 0
      ? `Now click the same spot in the ${STAINS[lacking]!.name}.`
      : count >= 3
        ? "Register, or add more pairs."
        : `Click spot ${count + 1} in either stain.`;
  byId("landmark-list").replaceChildren(...pairs.map(row));
  byId<HTMLButtonElement>("register").disabled = count < 2;
  viewers.forEach((viewer, side) => {
    viewer.marks = pairs.flatMap((pair) => (pair[side] ? [{ ...pair[side], shape: 0, colour: CHOSEN }] : []));
  });
}

viewers.forEach((viewer, side) => {
  viewer.decorate((context, frame) => {
    if (side === 0 && data.case.region)
      drawRegion(context, frame, fromSlide(data.case.region, data.images[0]!), OTHER, data.case.name);
    pairs.forEach((pair, index) => pair[side] && drawNumber(context, frame, pair[side], CHOSEN, index + 1));
  });
  onPointing(viewer, (point) => {
    if (!contains(imageRect(viewer.image), point)) return;
    if (!pairs.at(-1)?.includes(null)) pairs.push([null, null]);
    pairs.at(-1)![side] = point;
    show();
  });
});

onSubmit(byId("landmarks"), async () => {
  const inSlides = complete().map((pair) => pair.map((point, side) => toSlide(point, data.images[side]!)));
  await api("PUT", `/api/v1/cases/${data.case.id}/landmarks`, {
    pairs: inSlides.map((pair) => pair.flatMap(({ x, y }) => [x, y])),
  });
  return `/cases/${data.case.id}`;
});
show();
