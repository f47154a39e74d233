// The rater's viewer.
import { Outbox } from "../rater/outbox";
import { byId, reloadOnReturn } from "../rater/page";
import { PreviewRead, type Read } from "../rater/read";
import { ReferenceRead } from "../rater/reference";
import { SavedRead } from "../rater/saving";
import { StatusView } from "../rater/status";
import type { Config } from "../rater/types";
import { openWorkspace } from "../rater/workspace";

reloadOnReturn();
const config: Config = JSON.parse(byId("config").textContent!);
let read: Read;
if (config.reference) read = new ReferenceRead(config);
else read = config.preview ? new PreviewRead(config.list_url) : new SavedRead(config, await Outbox.open(config.person));
const status = new StatusView(read);
if (!read.content) {
  await new Promise<void>((resolve) => read.changed.on(() => read.content && resolve()));
}
openWorkspace(config, read, status, read.content!);
