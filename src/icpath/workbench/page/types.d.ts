// What the server sends and takes. api.py names the function behind each answer.

type Value = string | number | boolean | null;
type Edit = { edit: string; feature: string | null; [argument: string]: unknown };
type Level = { value: Value; text: string };
type Limit = { text: string; lift: Edit };
type Column = { name: string; text: string; size?: number };
type Step = { texts: string[]; reason: string; cost: string };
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
  leading: number;
  features: Column[];
  unused: Column[];
  budget: { used: number; most: number | null; noun: string };
  fit: Section;
  /** For each row of the fit, the prediction that it is of, if it is of one. */
  fitOf: (number | null)[];
  caution: string;
  position: number;
  steps: Step[];
  earlier: string[];
  moved: { feature: string | null; line: string; before: string; after: string }[];
  replay: string;
  formats: string[];
  dialects: string[];
}

type Figures<Kind> = Record<"predicted" | "observed" | "low" | "high", Kind>;
type Bin = Figures<number | null> & { label: string; volume: number; texts: Figures<string> & { volume: string } };
type Cut = Level & { position: number; isKnot: boolean };
/** Two positions on the axis, and the effect at each. */
type Piece = [number, number, number, number];

interface Line {
  text: string;
  words: string;
  value: string;
  was: string;
  texts: Bin["texts"];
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
  directions: string[];
  isSearched: boolean;
  canSlope: boolean;
  valueName: string;
  rateName: string;
  rateNote: string;
  rowsName: string;
  isShare: boolean;
  neutral: number;
  edges: number[];
  unit: number;
  /** If each of a number's few values has a bin: its place, and the value. */
  values: [number, string][];
  bins: Bin[];
  effect: Piece[];
  before: Piece[];
  cuts: Cut[];
  stops: Level[];
  levels: Level[];
  lines: Line[];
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
  movers: number[];
  table: Section | null;
}

interface Case {
  count: number;
  rowsName: string;
  fields: (Column & { value: string; options: string[] })[];
  result: Section;
  reasons: Section;
  parts: Section;
}

interface Results {
  state: State;
  change: State;
  reason: State;
  go: State;
  save: State;
  /** A name, and the content in base 64. */
  download: [string, string];
  feature: Feature;
  table: { sections: Section[]; limits: Limit[] };
  cutoff: Cutoff | null;
  case: Case;
  comparison: Section[];
  findings: { findings: Section; checks: Section };
  ranking: { total: number; gains: Gain[] };
}

interface Question {
  revision?: number;
  edits?: Edit[];
  freeze?: boolean;
  reason?: string;
  maxRules?: number;
  number?: number;
  name?: string;
  prediction?: number;
  cutoff?: number | null;
  typed?: Record<string, string>;
  dialect?: string;
}

type Refusal = { refusal: string; needed?: number; isStale?: boolean };
type Answer<Result> = { result: Result; warnings: string[] } | Refusal;
type Child = Node | string | false | null | undefined;
