/** What `board.rs` sends. Lists of rows, rejects and messages have the newest first. */
export interface State {
  status: "running" | "finished" | "stopped" | "failed";
  error: string | null;
  started_ms: number;
  now_ms: number;
  /** How long the job has been too busy to report. */
  silent_s: number;
  /** Known only for plain files. */
  share_read: number | null;
  inputs: Input[];
  steps: Step[];
  /** The warehouse's tables. A view comes after its sources. */
  stored: Stored[];
  history: Moment[];
  series: { step: number; column: string }[];
  is_planar: boolean;
  /** The inputs' places, in order, then those that steps make. */
  layers: Layer[];
  matches: Segment[];
  rejects: { spot: string; reason: string; message: string; document: string }[];
  messages: { level: string; text: string }[];
}

export type Point = [x: number, y: number];
export type Segment = [Point, Point];

export interface Input {
  role: string;
  name: string;
  is_table: boolean;
  has_ended: boolean;
  counts: Record<"read" | "rejected" | "filtered" | "late" | "duplicates" | "passed", number>;
}

export interface Stored {
  name: string;
  sources: number[];
  priority: number;
  refresh: "load" | "partitions" | "full";
  freshness_ms: number;
  /** Null while it lacks no batch. */
  staleness_s: number | null;
  is_updating: boolean;
}

export interface Layer {
  name: string;
  discs: [x: number, y: number, radius_m: number][];
  edges: Segment[];
}

export interface Step {
  title: string;
  feeds: string[];
  rows: number;
  matches: number | null;
  output: { name: string; table: Table } | null;
}

export interface Table {
  columns: string[];
  /** A row that is too large has no cells. */
  rows: { number: number; cells: (string | null)[] | null }[];
}

/** Counts are totals. `read` and `lags_s` go by input, and `series` by `State.series`. */
export interface Moment {
  time_ms: number;
  read: number[];
  lags_s: (number | null)[];
  dropped: number;
  rows: number;
  state_bytes: number;
  /** By `State.stored`: the greatest since the moment before. */
  staleness_s: number[];
  series: ([least: number, mean: number, greatest: number] | null)[];
}

/** A part of the page. It is made once, and shown each new state. */
export interface Section {
  element: HTMLElement;
  show(state: State): void;
}
