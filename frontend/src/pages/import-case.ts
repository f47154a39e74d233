// The points that a draft import would put on one case.
import { api } from "../app/api";
import { changeOf, showBeside, type Control } from "../imports/choosing";
import { showCase } from "../results/stage";
import { stepThrough, type LabelledPoint } from "../results/stepping";
import { byId, pageData } from "../slides/page";
import { make, markSymbol, type ImageInfo } from "../viewer";

type Mark = LabelledPoint & { phase: string; rater: string };
type Label = { name: string; colour: string; counts: boolean | null };

const { image, points, labels } = pageData<{ image: ImageInfo; points: Mark[]; labels: Label[] }>()!;
const viewer = showCase(image);
const looks = new Map(labels.map(({ name, colour }, shape) => [name, { shape, colour }]));
const filters = [...document.querySelectorAll<HTMLSelectElement>("[data-shows]")];

function shown(): Mark[] {
  return points.filter((point) =>
    filters.every(({ value, dataset }) => !value || point[dataset.shows as "phase" | "rater"] === value),
  );
}

function show(): void {
  const marks = shown();
  viewer.marks = marks.map((mark) => ({ ...mark, ...looks.get(mark.label)! }));
  const keys = labels.flatMap(({ name, counts }) => {
    const count = marks.filter((mark) => mark.label === name).length;
    const text = counts === false ? `${name} (not counted)` : name;
    return count ? [make("li", "", markSymbol(looks.get(name)!), text, make("span", "hint", String(count)))] : [];
  });
  byId("legend").replaceChildren(...keys);
  byId("place").textContent = `${marks.length.toLocaleString("en-GB")} point${marks.length === 1 ? "" : "s"} in this case.`;
}

show();
stepThrough(viewer, shown);
byId("shown").addEventListener("change", show);
byId("plane").addEventListener("change", ({ target }) => {
  const control = target as Control;
  api("PATCH", control.closest<HTMLElement>("[data-import]")!.dataset.import!, changeOf(control)).then(
    () => location.reload(),
    (error) => showBeside(control, error),
  );
});
