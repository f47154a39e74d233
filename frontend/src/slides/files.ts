// From what was dropped or chosen to bundles: the files that make one slide.

export interface Picked {
  /** With the folders that it was dropped in. */
  path: string;
  file: File;
}

export interface Bundle {
  name: string;
  parts: Picked[];
}

/** What lies beside slides in a scanner's folder. Anything else is sent, and the server judges it by its content. */
const BYSTANDER = /\.(txt|csv|tsv|xlsx?|docx?|pdf|md|xml|json|ini|db|log|ndpa|ndpis)$/i;
const HIDDEN = /(^|\/)(\.|__MACOSX)/;

export function chosen(input: HTMLInputElement): Picked[] {
  return [...input.files!].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
}

export async function dropped(transfer: DataTransfer): Promise<Picked[]> {
  // The items are gone once the event has been handled, so they are all taken before any is read.
  const items = [...transfer.items].map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  const picked = items.map((item) =>
    item instanceof File ? [{ path: item.name, file: item }] : item ? below(item) : [],
  );
  return (await Promise.all(picked)).flat();
}

async function below(entry: FileSystemEntry): Promise<Picked[]> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const picked: Picked[] = [];
  for (;;) {
    const some = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (!some.length) return picked;
    picked.push(...(await Promise.all(some.map(below))).flat());
  }
}

function folderOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

async function isDicom(file: File): Promise<boolean> {
  return (
    (await file
      .slice(128, 132)
      .text()
      .catch(() => "")) === "DICM"
  );
}

export async function bundles(picked: Picked[]): Promise<{ found: Bundle[]; passedOver: string[] }> {
  const visible = picked.filter(({ path }) => !HIDDEN.test(path));
  const foldersWith = (name: RegExp) =>
    new Set(visible.filter(({ path }) => name.test(path)).map(({ path }) => folderOf(path)));
  const [miraxData, hamamatsu] = [foldersWith(/(^|\/)Slidedat\.ini$/), foldersWith(/\.vm[su]$/i)];
  const mirax = new Map(
    visible.filter(({ path }) => /\.mrxs$/i.test(path)).map(({ path }) => [path.slice(0, -".mrxs".length), path]),
  );

  async function bundleName({ path, file }: Picked): Promise<string | null> {
    const folder = folderOf(path);
    if (mirax.has(folder)) return mirax.get(folder)!;
    if (miraxData.has(folder) || hamamatsu.has(folder) || (await isDicom(file))) return folder || "Files of one series";
    return folder && BYSTANDER.test(path) ? null : path;
  }

  const [groups, passedOver] = [new Map<string, Picked[]>(), [] as string[]];
  for (const one of visible) {
    const name = await bundleName(one);
    if (name === null) passedOver.push(one.path);
    else groups.set(name, [...(groups.get(name) ?? []), one]);
  }
  const found = [...groups].map(([name, parts]) => ({ name, parts }));
  return { found: found.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true })), passedOver };
}
