/** What `json.rs` sends. Lists of rows, rejects and messages have the newest first. */
export interface State {
  status: "running" | "finished" | "stopped" | "failed";
  /** It has been told to stop. If it is in a long step, the process may end before it can say more. */
  is_stopping: boolean;
  error: string | null;
  started_ms: number;
  /** It stands still once the job has ended. */
  now_ms: number;
  /** How long the job has been too busy to report. */
  silent_s: number;
  /** Known only for plain files. */
  share_read: number | null;
  /** Why the job seems to be finding nothing. */
  diagnosis: string[];
  inputs: Input[];
  steps: Step[];
  memory: Memory;
  has_checkpoints: boolean;
  checkpoint_age_s: number | null;
  /** A cluster's, by rank. */
  processes: { host: string; is_own: boolean; documents: number; rows: number; state_bytes: number }[];
  /** The warehouse's tables. A view comes after its sources. */
  stored: Stored[];
  /** Why the warehouse is taking nothing. */
  obstacle: { kind: "lock" | "transaction"; for_s: number } | null;
  history: History;
  /** The outputs' numeric columns, since the start. */
  columns: { step: number; name: string; spread: Spread; is_sample: boolean }[];
  map: Places;
  rejects: { reason: string; count: number; latest: { spot: string; message: string; document: string }[] }[];
  messages: { level: string; text: string }[];
}

export type Point = [x: number, y: number];
export type Spread = [least: number, mean: number, greatest: number];

/** A server that does not answer. */
export interface Absence {
  for_s: number;
  cause: string;
}

export interface Input {
  role: string;
  name: string;
  kind: string;
  is_table: boolean;
  is_server: boolean;
  has_ended: boolean;
  absence: Absence | null;
  /** Since its last bytes came, and since its greatest event time. */
  silent_s: number | null;
  lag_s: number | null;
  unread_bytes: number | null;
  has_watermark: boolean;
  watermark_ms: number | null;
  holds_watermark: boolean;
  counts: Record<"read" | "rejected" | "filtered" | "late" | "duplicates" | "passed", number>;
  /** By path. */
  unreadable: Record<string, number>;
}

export interface Memory {
  state_bytes: number;
  peak_bytes: number;
  budget_bytes: number;
  has_spilled: boolean;
  resident_bytes: number | null;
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

export interface Places {
  is_planar: boolean;
  /** The inputs' places, in order, then those that steps make. */
  layers: Layer[];
  shapes_version: number;
  matches: [Point, Point][];
  events: { name: string; mark: Mark }[];
}

export interface Layer {
  name: string;
  points: Mark[];
  /** Null if the page said that it has this version. */
  shapes: Mark[] | null;
  /** Whether older places have made room. */
  is_partial: boolean;
}

/** One document's place. */
export interface Mark {
  discs?: [x: number, y: number, radius_m: number][];
  lines?: Point[][];
  rings?: Point[][];
  label?: [name: string, text: string][];
  time_ms?: number;
}

export interface Step {
  title: string;
  feeds: string[];
  rows: number;
  matches: number | null;
  candidates: Candidates | null;
  output: Output | null;
}

/** What has become of a sample of a join's documents, and of the pairs that they make. */
export interface Candidates {
  sides: { seen: number; removed: number }[];
  checks: { name: string; removed: number }[];
  passed: number;
}

export interface Output {
  name: string;
  /** How many of the step's rows it has taken. */
  written: number;
  /** It is a file that takes its place only once the job has finished. */
  appears_at_end: boolean;
  absence: Absence | null;
  /** A row that is too large has no cells. */
  table: { columns: string[]; rows: { number: number; cells: (string | null)[] | null }[] };
}

/** `history.rs` names the measures. Each has its values up to each of the times. */
export interface History {
  times_ms: number[];
  measures: Record<string, (Spread | null)[]>;
}

/** A part of the page. It is made once, and shown each new state. */
export interface Section {
  element: HTMLElement;
  show(state: State): void;
}
