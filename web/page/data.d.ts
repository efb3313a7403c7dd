// What the views in web/views send. A `time` is UTC text, an `ms` counts from the epoch, and null is unknown.

type Figure = number | null;
type Words = string | null;
type Span = [start: number, end: number];

/** By the view's name in the address. */
interface Answers {
  store: StoreInfo;
  moment: Moment;
  overview: Overview;
  findings: ClusterReport;
  timeline: Usage;
  search: SearchResults;
  details: Details;
  history: Page<HistoryEntry> & { id: string; next_step: Figure };
  step: { at: string };
  state_spans: StateSpans;
  life: { phases: { start: string; end: string; seconds: number; phase: string; cause: string }[]; life: Life | null };
  queue_waiting: QueueWaiting;
  capacity: { window: Span; rows: QueueCapacity[]; week: Figure[][] | null; notes: string[] };
  bill: { keys: string[]; rows: BillRow[]; count: number; total: BillRow; notes: string[] };
  trial: { share?: number; text?: string; result?: Tuning };
  diff: Difference;
  schema: { tables: { name: string; about: string; columns: string[] }[]; audits: Audit[] };
  sql: { columns: string[]; numeric: boolean[]; rows: Words[][]; more: boolean };
}

interface Page<Row> {
  total: number;
  page: number;
  size: number;
  rows: Row[];
}
interface FirstRows<Row> {
  rows: Row[];
  more: boolean;
}
interface Audit {
  name: string;
  about: string;
  sql: string;
}

/** `span` is null while the store is empty, and then only the SQL view is drawn. */
interface StoreInfo {
  name: string;
  digest: string;
  source: "import" | "run";
  zone: string;
  span: Span;
  events: number;
  recording?: { lag_s: Figure; problem: Words; failed_ms: Figure } | null;
}

interface Evidence {
  seq: number;
  time: string;
  text: string;
  source: Words;
  line: Figure;
}
interface LogEvent extends Evidence {
  type: string;
  subject: Words;
  summary: string;
  is_thing: boolean;
}
interface HistoryEntry extends LogEvent {
  sentence: string;
  step: number;
  count: number;
  until: Words;
  lasted_ms: Figure;
  ongoing: boolean;
  findings: string[];
}
interface Moment {
  ms: Figure;
  store: StoreInfo;
  step: number;
  note: Words;
  event: LogEvent | null;
}

interface Queue {
  id: string;
  parent: Words;
  used_mb: Figure;
  used_vcores: Figure;
  reserved_mb: Figure;
  pending_mb: Figure;
  guaranteed_mb: Figure;
  max_mb: Figure;
  am_mb: Figure;
  am_limit_mb: Figure;
  active_apps: Figure;
  pending_apps: Figure;
  fair_share_mb: Figure;
  used_resources: Words;
}
interface InQueue {
  queue: Words;
  has_queue: boolean;
}
interface App extends InQueue {
  id: string;
  name: Words;
  user: Words;
  state: Words;
  listed_as: Words;
  final_status: Words;
  allocated_mb: Figure;
  submitted: Words;
  ended: Words;
}
type RunningApp = Pick<App, "id" | "name" | "user" | "allocated_mb"> & InQueue;
type LaterApp = Pick<App, "id" | "name" | "user" | "submitted"> & InQueue;
interface WaitingApp extends Pick<App, "id" | "name" | "user">, InQueue {
  cause: string;
  summary: string;
  since?: string;
  waited_ms?: number;
  wanted_mb?: number;
}
/** The page adds `used`, `whole` and `share`, in the chosen measure, and `place`, its rank by name. */
interface ClusterNode {
  id: string;
  state: Words;
  partition: Words;
  rack: Words;
  report: Words;
  attributes: Record<string, string> | null;
  memory_mb: Figure;
  vcores: Figure;
  used_mb: Figure;
  used_vcores: Figure;
  reserved_mb: Figure;
  resources: Words;
  used_resources: Words;
  used: Figure;
  whole: Figure;
  share: Figure;
  place: number;
}
interface HeatLayout {
  width: number;
  height: number;
  pitch: number;
  columns: number;
  titles: { text: string; y: number }[];
  cells: { node: ClusterNode; x: number; y: number }[];
}
interface Overview {
  started: Figure;
  version: Words;
  memory_mb: Figure;
  vcores: Figure;
  resources: Record<string, number>;
  known: { all_apps: boolean; all_nodes: boolean; all_asks: boolean };
  apps: Record<string, number>;
  containers: { holding: number; reserved: number };
  queues: Queue[];
  node_columns: string[];
  nodes: (Words | number)[][];
  holders: RunningApp[];
  waiting: { total: number; rows: WaitingApp[] };
}

interface Finding {
  kind: string;
  severity: string;
  time: string;
  until: Words;
  subject: Words;
  is_thing: boolean;
  causes: { cause: string }[];
  moments: Record<string, string>;
  summary: string;
  details: string[];
  apps: string[];
  users: string[];
  evidence: Evidence[];
}
interface RepeatedLine {
  count: number;
  what: string;
  seq: number;
  reason?: string;
}
interface ClusterReport {
  headline: string;
  findings: Finding[];
  also: string[];
  caveats: string[];
  warnings: RepeatedLine[];
  harmless: RepeatedLine[];
}

interface Points {
  times: number[];
  values: Figure[];
}
interface Usage {
  queue: string;
  window: Span;
  times: number[];
  used_mb: Figure[];
  stacked_mb: number[];
  pending_mb: Figure[];
  capacity: Points;
  bands: { queue: string; used_mb: Figure[] }[];
  unknown_queues: boolean;
  unanswered: [from: number, to: Figure][];
  activity: number[];
}

interface SearchResults {
  states: { state: Words; count: number }[];
  apps: Page<App>;
  all_apps: boolean;
  later: FirstRows<LaterApp>;
  unseen: FirstRows<LaterApp>;
  others: Record<string, FirstRows<{ id: string }>>;
}

interface Container {
  id: string;
  state: string;
  user: Words;
  node: Words;
  memory_mb: Figure;
  started: Words;
  ended: Words;
}
interface Resize {
  seq: number;
  requested: string;
  old_mb: Figure;
  new_mb: Figure;
  outcome: Words;
  reason: Words;
}
interface QueueUser {
  user: string;
  used_mb: Figure;
  limit_mb: Figure;
  pending_mb: Figure;
  active_apps: Figure;
  pending_apps: Figure;
}
interface Holder {
  id: string;
  user: Words;
  memory_mb: Figure;
  resources?: Record<string, number>;
  am?: boolean;
}
interface Why {
  kind: string;
  cause: string;
  summary: string;
  reasons: { basis: string; text: string }[];
  suspects: { cause: string; reason: string; settled_by: string }[];
  remedies: string[];
  holders_title: Words;
  holders: Holder[];
  victims: Holder[];
  evidence: Evidence[];
}
/** `row` has the columns of its kind's table. */
interface Details {
  kind: string;
  id: string;
  row: Record<string, unknown> | null;
  comes_later?: boolean;
  fails?: boolean;
  why?: Why;
  queues?: Queue[];
}

interface Lane {
  kind: string;
  id: string;
  fails: boolean;
  note?: Words;
  memory_mb?: Figure;
  states: { ms: Figure; seq: Figure; state: string; final: boolean }[];
}
interface StateSpans {
  kind: string;
  window: Span;
  own: Lane[];
  members: Page<Lane>;
  usage: Points | null;
}

interface TimeSpent {
  phase: string;
  cause: string;
  seconds: number;
  detail: Words;
  at: Words;
}
interface Life {
  summary: string;
  seconds: number;
  spent: TimeSpent[];
  usual: { summary: string; runs: string[]; usual_seconds: number; usual_waiting_seconds: number } | null;
}

interface CauseOfWaiting {
  cause: string;
  seconds: number;
  apps: string[];
  detail: Words;
}
interface Waiter {
  id: string;
  name: Words;
  user: Words;
  start: string;
  seconds: number;
  causes: Record<string, number>;
  still_waiting: boolean;
}
interface QueueChange {
  time: string;
  seq: Figure;
  kind: string;
  summary: string;
}
interface QueueWaiting extends Why, Record<"used" | "pending" | "guarantee" | "maximum", Points> {
  from: string;
  to: string;
  causes: CauseOfWaiting[];
  waits: Waiter[];
  waiters: number;
  timeline: { start: string; end: string; waiting: Record<string, number> }[];
  changes: QueueChange[];
}

interface QueueCapacity {
  id: string;
  guaranteed_mb: Figure;
  max_mb: Figure;
  mean_mb: Figure;
  p95_mb: Figure;
  peak_mb: Figure;
  peak_time: Words;
  above_guarantee_s: Figure;
  at_max_s: Figure;
  longest_wait_s: Figure;
  limits_known_s: number;
  complete: boolean;
  verdict: Words;
  verdict_title: Words;
  advice: Words;
}
/** It also has the keys by which it is summed. */
interface BillRow {
  apps: number;
  mb_seconds: number;
  vcore_seconds: number;
  gpu_seconds: number;
  complete: boolean;
  note: Words;
}

interface TunedQueue {
  id?: Words;
  apps: number;
  better: number;
  worse: number;
  actual: { max_wait_s: Figure };
  ranges: Record<"baseline" | "whatif", { max_wait_s: [low: number, high: number] | null }>;
}
interface Tuning {
  met: boolean;
  summary: string;
  changes: { name: string; baseline: Words; whatif: Words }[];
  diff: Words;
  whatif: string[] | null;
  total: TunedQueue;
  queues: TunedQueue[];
  notes: string[];
}

interface Change {
  table: string;
  id: string;
  change: "added" | "removed" | "changed";
  fields: Record<string, { old: unknown; new: unknown }>;
}
interface Difference {
  since_ms: Figure;
  from: DiffEnd;
  to: DiffEnd;
  events: number;
  counts: Record<string, Record<string, number>>;
  changes: Change[];
}
interface DiffEnd {
  seq: Figure;
  time: Words;
  note: Words;
}

/** The elements of index.html that are more than an HTMLElement. */
interface ElementsById {
  when: HTMLInputElement;
  search: HTMLInputElement;
  speed: HTMLSelectElement;
}
type ElementById<Id> = Id extends keyof ElementsById ? ElementsById[Id] : HTMLElement;
type ElementOf<Spec> = Spec extends `${infer Tag}.${string}`
  ? ElementOf<Tag>
  : Spec extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[Spec]
    : HTMLElement;

type Column<Row> = [title: unknown, cell: (row: Row) => unknown, className?: string];

/** What the page's main area shows. Enter in the search box calls `choose`. */
interface View {
  root: HTMLElement;
  update(address: Record<string, string>, moment: Moment): Promise<void>;
  feeds?: { cancel(): void }[];
  choose?(): void;
}
