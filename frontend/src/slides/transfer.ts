// Sends one bundle by the tus protocol, and has the server make a slide of it.
import { DetailedError, Upload } from "tus-js-client";
import { api, csrfToken } from "../app/api";
import type { Bundle, Picked } from "./files";

const ENDPOINT = "/api/v1/uploads";
/** Small enough for the usual limits of a proxy. */
const CHUNK_BYTES = 32 * 2 ** 20;
const RETRY_DELAYS_MS = [0, 1000, 3000, 5000, 10_000, 20_000, 30_000, 60_000];

/** An upload that the server holds, whole or in part. */
export interface Held {
  id: string;
  name: string;
  size: number;
  received: number;
  version: string;
}

export async function heldUploads(): Promise<Held[]> {
  return (await api<{ items: Held[] }>("GET", ENDPOINT)).items;
}

export async function discard(id: string): Promise<void> {
  await fetch(`${ENDPOINT}/${id}`, {
    method: "DELETE",
    headers: { "Tus-Resumable": "1.0.0", "X-CSRF-Token": csrfToken() },
  });
}

export function isStartOf(held: Held, { path, file }: Picked): boolean {
  return held.name === path && held.size === file.size && held.version === String(file.lastModified);
}

function reason(error: Error): string {
  const response = error instanceof DetailedError ? error.originalResponse : null;
  if (!response) return "The connection was lost, or the file cannot be read. What has arrived is kept.";
  if (response.getStatus() === 401)
    return "You are signed out. Reload this page, sign in, and add the file again to go on.";
  const isOurs = response.getHeader("Content-Type")?.includes("json");
  return (
    (isOurs && JSON.parse(response.getBody()).error?.message) || `The server refused this (${response.getStatus()}).`
  );
}

export class Transfer {
  readonly size: number;
  private readonly sentOf = new Map<Picked, number>();
  private readonly ids = new Map<Picked, string>();
  private stop = () => {};
  private cancelled = false;

  /** It goes on from those of `held` that are the start of its files. */
  constructor(
    readonly bundle: Bundle,
    held: Held[],
    private readonly moved: () => void,
  ) {
    this.size = bundle.parts.reduce((sum, { file }) => sum + file.size, 0);
    for (const part of bundle.parts) {
      const start = held.find((upload) => isStartOf(upload, part));
      if (start) this.ids.set(part, start.id);
      this.sentOf.set(part, start?.received ?? 0);
    }
  }

  get sent(): number {
    return [...this.sentOf.values()].reduce((sum, bytes) => sum + bytes, 0);
  }

  /** It may be run again after a failure. */
  async run(): Promise<void> {
    for (const part of this.bundle.parts) if (!this.cancelled) await this.send(part);
    if (!this.cancelled) await api("POST", "/api/v1/slides", { uploads: [...this.ids.values()] });
  }

  async cancel(): Promise<void> {
    this.cancelled = true;
    this.stop();
    await Promise.allSettled([...this.ids.values()].map(discard));
  }

  private send(part: Picked): Promise<void> {
    return new Promise((resolve, reject) => {
      const upload = new Upload(part.file, {
        endpoint: ENDPOINT,
        uploadUrl: this.ids.has(part) ? `${ENDPOINT}/${this.ids.get(part)}` : null,
        metadata: { filename: part.path, version: String(part.file.lastModified) },
        headers: { "X-CSRF-Token": csrfToken() },
        chunkSize: CHUNK_BYTES,
        retryDelays: RETRY_DELAYS_MS,
        storeFingerprintForResuming: false,
        onUploadUrlAvailable: () => {
          this.ids.set(part, upload.url!.split("/").at(-1)!);
          // Behind a proxy the server may not know its own address.
          upload.url = `${ENDPOINT}/${this.ids.get(part)}`;
        },
        onProgress: (bytes) => {
          this.sentOf.set(part, bytes);
          this.moved();
        },
        onChunkComplete: (bytes) => {
          if (bytes || !part.file.size) return;
          void upload.abort();
          reject(new Error("The server could not store the file. Its disk may be full."));
        },
        onSuccess: () => resolve(),
        onError: (error) => reject(new Error(reason(error))),
      });
      this.stop = () => void upload.abort().then(resolve);
      upload.start();
    });
  }
}
