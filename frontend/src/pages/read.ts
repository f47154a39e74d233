// The rater's viewer.
import { Outbox } from "../rater/outbox";
import { byId } from "../rater/page";
import { PreviewRead, type Read } from "../rater/read";
import { SavedRead } from "../rater/saving";
import { StatusView } from "../rater/status";
import type { Config } from "../rater/types";
import { openWorkspace } from "../rater/workspace";

// A page that the back button brings out of memory could show a case that has closed since.
addEventListener("pagehide", () => (document.body.hidden = true));
addEventListener("pageshow", (event) => event.persisted && location.reload());

const config: Config = JSON.parse(byId("config").textContent!);
const read: Read = config.preview
  ? new PreviewRead(config.list_url)
  : new SavedRead(config, await Outbox.open(config.person));
const status = new StatusView(read);
if (!read.content) {
  await new Promise<void>((resolve) => read.changed.on(() => read.content && resolve()));
}
openWorkspace(config, read, status, read.content!);
