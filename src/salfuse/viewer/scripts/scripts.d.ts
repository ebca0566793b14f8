// How the data of data.d.ts reach the scripts.

type Loaded<Kind extends keyof DataFiles> = { values: DataFiles[Kind]; buffer: ArrayBuffer };
type Stretch<Kind extends keyof DataFiles> = Promise<Loaded<Kind> & { row: number }>;
// biome-ignore lint/suspicious/noExplicitAny: only Python's data are declared
type Undeclared = any;
type Clip = ClipData & { home: string; frames: number; film: Undeclared; gazeStarts: number[] };
type Moment = { clip: Clip; frame: number; [name: string]: Undeclared };

declare var salfuse: {
  load(name: "study"): Promise<Loaded<"study">>;
  load(name: `${string}/areas`): Promise<Loaded<"areas">>;
  load(name: `${string}/clip`): Promise<Loaded<"clip">>;
  load(name: Chart["file"]): Promise<Loaded<"chart">>;
  loadStretch(prefix: `${string}/gaze`, starts: number[], at: number): Stretch<"gaze">;
  loadStretch(prefix: `${string}/map-${number}`, starts: number[], at: number): Stretch<"map">;
  loadStretch(prefix: `${string}/outlines`, starts: number[], at: number): Stretch<"outlines">;
  loadStretch(prefix: `${string}/footage`, starts: number[], at: number): Stretch<"footage">;
  [name: string]: Undeclared;
};

interface Document {
  querySelectorAll(selectors: "[data-tool]"): NodeListOf<Undeclared>;
}
