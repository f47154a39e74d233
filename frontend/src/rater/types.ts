// What the server and the rater's page say to each other. Positions are in case pixels.
import type { ImageInfo, Point, Stain } from "../viewer";

export interface Label {
  name: string;
  key: string;
  colour: string;
}

export interface Grid {
  cell_px: number;
  columns: number;
  rows: number;
}

export interface PageConfig {
  person: string;
  csrf: string;
  list_url: string;
  labels: Label[];
}

export interface Config extends PageConfig {
  url: string;
  preview: boolean;
  /** For an organiser who marks a practice case. Without `save_url` its reference is final. */
  reference?: { marks: Mark[]; save_url: string | null };
  quarter_turns: number;
  image: ImageInfo;
  aids: { guided: boolean; side_by_side: boolean; gallery: boolean };
  screening_magnification: number;
  min_coverage: number;
  grid: Grid;
}

export interface Mark extends Point {
  id: string;
  /** An index into the labels. */
  label: number;
}

export type Edit = { mark_id: string; opacity: number | null } & (
  { op: "add"; x: number; y: number; label: number } | { op: "relabel"; label: number } | { op: "remove" }
);

/** A bit for each cell of the grid, in base64. */
export type Seen = Record<Stain, string>;

export interface Place extends Point {
  magnification: number;
  field: number | null;
}

export interface Progress {
  seen: Seen;
  view?: Place;
  visit: string;
  active_seconds: number;
  screen: { width: number; height: number; pixel_ratio: number };
}

export interface Snapshot {
  marks: Mark[];
  seen: Seen;
  view: Place | null;
  comment: string;
}

/** `crypto.randomUUID` is missing on plain HTTP, which a closed hospital network may use. */
export function newId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  bytes[6] = (bytes[6]! & 0x0f) | 0x40;
  bytes[8] = (bytes[8]! & 0x3f) | 0x80;
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
