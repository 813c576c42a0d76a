// What the server sends and takes. api.py names the function behind each answer.

type Value = string | number | boolean | null;
type Edit = { edit: string; feature?: string | null; [argument: string]: unknown };
type Level = { value: Value; text: string };
type Limit = { text: string; lift: Edit };
type Column = { name: string; text: string; size?: number };
type Step = { title: string; texts: string[]; reason: string; cost: string; signature: string };
type Branch = { name: string; after: number; steps: Step[] };
type Movers = { side: string; rows: number[] };
type Gain = { name: string; gain: string };

interface Section {
  title: string;
  note: string;
  items: string[];
  headings: string[];
  isText: boolean[];
  rows: string[][];
  breaks?: number[];
}

interface State {
  revision: number;
  target: string;
  output: string;
  isSaved: boolean;
  predictions: string[];
  horizons: number[];
  leading: number;
  features: Column[];
  unused: Column[];
  excluded: Column[];
  budget: { used: number; most: number | null; noun: string };
  fit: Section;
  /** For each row of the fit, the prediction that it is of, if it is of one. */
  fitOf: (number | null)[];
  caution: string;
  position: number;
  steps: Step[];
  setAside: Branch[];
  earlier: string[];
  moved: { feature: string | null; line: string; before: string; after: string }[];
  replay: string;
  formats: string[];
  dialects: string[];
}

type Bin = Record<"predicted" | "observed" | "low" | "high", number | null> & {
  label: string;
  volume: number;
  texts: Record<"volume" | "predicted" | "observed" | "interval" | "ratio", string>;
};
type Stop = Level & { position: number };
type Cut = Stop & { isKnot: boolean };
/** Two positions on the axis, and the effect at each. */
type Piece = [number, number, number, number];

interface Line {
  text: string;
  words: string;
  value: string;
  was: string;
  isPair: boolean;
  canPin: boolean;
  at: Value;
  isPinned: boolean;
  members: Value[];
  merge: Edit | null;
}

interface Feature {
  name: string;
  text: string;
  kind: "number" | "date" | "ordered" | "category";
  isUsed: boolean;
  meaning: string;
  label: Value;
  direction: string;
  /** Each one's text, by its word. */
  directions: Record<string, string>;
  directionNote: string;
  isSearched: boolean;
  canSlope: boolean;
  valueName: string;
  rateName: string;
  rateNote: string;
  rowsName: string;
  isShare: boolean;
  neutral: number;
  /** How many of the bins lie along a number or a date. */
  ranges: number;
  isEven: boolean;
  /** Positions, and the value or the effect at each. */
  marks: [number, string][];
  dots: [number, number][];
  bins: Bin[];
  effect: Piece[];
  before: Piece[];
  cuts: Cut[];
  stops: Stop[];
  /** Those that can be moved to another line. */
  levels: Level[];
  lines: Line[];
  /** By heading, a figure and any interval for each line. */
  outcomes: Record<string, [string, string][]>;
  limits: Limit[];
}

interface Cutoff {
  cutoff: number;
  unit: string;
  rule: string;
  lowerName: string;
  rateName: string;
  isShare: boolean;
  figures: { name: string; now: string; start: string }[];
  chosen: [number, number | null];
  curves: [[number, number][], [number, number][]];
  range: [number, number];
  sides: Section;
  movers: Movers[];
  table: Section | null;
}

interface Case {
  count: number;
  file: string;
  fields: (Column & { value: string; options: string[]; isFormer: boolean })[];
  /** Its score, its reasons and its parts, or none if it cannot be scored. */
  sections: Section[];
}

interface Results {
  state: State;
  change: State;
  reason: State;
  go: State;
  bring: State;
  save: State;
  /** A name, and the content in base 64. */
  download: [string, string];
  feature: Feature;
  table: { sections: Section[]; limits: Limit[] };
  cutoff: Cutoff | null;
  case: Case;
  comparison: Section[];
  findings: { findings: Section; checks: Section };
  /** By name, and for each model the edits that adopt it. */
  alternatives: { sections: { answer: Section; [name: string]: Section }; edits: Edit[][] };
  ranking: { total: number; gains: Gain[] };
}

interface Question {
  revision?: number;
  horizon?: number;
  edits?: Edit[];
  freeze?: boolean;
  reason?: string;
  maxRules?: number;
  number?: number;
  name?: string;
  prediction?: number;
  cutoff?: number | null;
  accept?: number | null;
  tolerance?: number;
  typed?: Record<string, string>;
  dialect?: string;
}

type Refusal = { refusal: string; isStale?: boolean };
type Answer<Result> = { result: Result; warnings: string[] } | Refusal;
type Child = Node | string | false | null | undefined;

/** Text that is typed but not yet used, and where. */
type Draft = { scope: string; name: string; text: string; isPending: boolean; view: string; column: string };
