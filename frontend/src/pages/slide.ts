// Browsing a whole slide, and placing regions on it.
import { showImage } from "../slides/drawing";
import { byId, followWork, pageData } from "../slides/page";
import { RegionForm, showOtherCases, type SlideData } from "../slides/regions";

const data = pageData<SlideData>();
followWork();
if (data) {
  const viewer = showImage(byId("viewer"), byId("tools"), data.image);
  showOtherCases(viewer, data);
  if (byId("regions")) new RegionForm(viewer, data);
}
