// An organiser's marks on a practice case. They are stored all at once, on finishing.
import { Connection } from "./connection";
import { NOTHING, PreviewRead } from "./read";
import type { Config, Mark } from "./types";

export class ReferenceRead extends PreviewRead {
  private stored: Mark[];
  private readonly saveUrl: string | null;

  constructor(private readonly config: Config) {
    super(config.list_url);
    ({ marks: this.stored, save_url: this.saveUrl } = config.reference!);
    this.content = { ...NOTHING, marks: this.stored };
    if (!this.saveUrl) return;
    this.status.state = "reference";
    addEventListener("beforeunload", (event) => this.content.marks !== this.stored && event.preventDefault());
  }

  override async finish(marks: Mark[]): Promise<string> {
    const { person, csrf, labels, list_url } = this.config;
    const named = marks.map(({ x, y, label }) => ({ x, y, label: labels[label]!.name }));
    await new Connection(person, csrf).request("PUT", this.saveUrl!, { marks: named });
    this.stored = marks;
    return list_url;
  }
}
