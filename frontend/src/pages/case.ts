// A case: its tissue, the review of its registration, and its details.
import { api } from "../app/api";
import { formValues } from "../app/values";
import { showImage } from "../slides/drawing";
import { byId, followWork, onSubmit, pageData } from "../slides/page";
import { offerComparisons, offerMap, type QualityMap } from "../slides/review";
import type { ImageInfo, Point } from "../viewer";

const data = pageData<{ image: ImageInfo; origin: Point; map: QualityMap | null }>();
followWork();
if (data) {
  const viewer = showImage(byId("viewer"), byId("tools"), data.image);
  if (data.map) {
    offerComparisons(viewer);
    offerMap(viewer, data.map, data.origin);
  }
}

const details = byId("describe").querySelector("form")!;
const columnRows = () => [...details.querySelectorAll("[data-column]")];
const cells = (row: Element) => [...row.querySelectorAll("input")];

// There is always an empty row at the end, for one more column.
details.addEventListener("input", () => {
  const last = columnRows().at(-1)!;
  if (!cells(last)[0]!.value) return;
  last.after(last.cloneNode(true));
  cells(columnRows().at(-1)!).forEach((cell) => (cell.value = ""));
});

onSubmit(details, async () => {
  const columns = columnRows()
    .map((row) => cells(row).map((cell) => cell.value.trim()))
    .filter(([, value]) => value);
  if (columns.some(([heading]) => !heading)) throw new Error("Each value needs the name of its column.");
  if (new Set(columns.map(([heading]) => heading)).size < columns.length)
    throw new Error("Two columns have the same name.");
  await api("PUT", `/api/v1${location.pathname}`, { ...formValues(details), columns: Object.fromEntries(columns) });
  return location.pathname;
});
