// All that Python gives the viewer. Each file calls `salfuse.receive(values, packed)`, where
// `packed` is a little-endian buffer, deflated and in base 64. Frames count from 0 within a clip.

/** The `values` of each kind of file. A stretch's name ends in its first frame or packet. */
interface DataFiles {
  study: Study;
  /** `chart-N`. float32: (lines, value | low | high, times), then any (viewings, times). */
  chart: ChartLines;
  /** `clip-N/clip`. The kinds below are in that folder too. */
  clip: ClipData;
  /** `areas`. The editor asks its server for the same. */
  areas: Area[];
  /** `gaze-START`. uint16: (frames, viewings, x | y), in `Study.positions` of the picture. */
  gaze: null;
  /** `map-N-START`: which of the buffer's maps each frame has. uint8: (maps, rows, columns). */
  map: number[];
  /** `outlines-START`: each frame's polygons' numbers of corners. float32: (corners, x | y), 0-1. */
  outlines: number[][];
  /** `footage-START`: each packet's frame, and where its bytes end in the buffer. */
  footage: { numbers: number[]; ends: number[] };
}

interface Study {
  clips: string[];
  groupings: [column: string, groups: string[]][];
  maps: string[];
  charts: Chart[];
  opening: { gaze: boolean; areas: boolean; heat: string; map: string; by: string };
  /** What opens without an address: that of the front page's finding, or "". */
  mainFinding: string;
  /** `heat` is the RGBA of 256 levels. */
  colours: { groups: string[]; none: string; heat: number[][] };
  trailMs: number;
  /** Frames in a file of gaze. */
  stretch: number;
  /** Steps across the picture. This value itself stands for no gaze. */
  positions: number;
  /** The value of a map's peak. */
  mapLevels: number;
  /** The difference between two groups' shares that has the full colour. */
  differenceLimit: number;
}

interface Chart {
  file: `chart-${number}`;
  title: string;
  /** The command that it comes from. */
  result: "" | "run" | "compare" | "measure";
  about: {
    [key in
      | "category"
      | "measure"
      | "feature"
      | "comparison"
      | "term"
      | "first"
      | "second"]?: string;
  };
  /** It need not be the study's. */
  clock: "clip" | "shot" | "event";
  /** What that counts from, in words. */
  origin: string;
  ticks: "plain" | "percent" | "none";
  clips: string[];
  /** How many clips it is a mean of, shown or not. */
  pooled: number;
  /** The significant ones, the heaviest first. Each is clearest in its `clip`. */
  clusters: Cluster[];
  /** The clip in which a significant difference over the whole period is clearest, or "". */
  clearest: string;
}

/** On its chart's clock. */
interface Cluster {
  start_ms: number;
  end_ms: number;
  p: string;
  first: string;
  second: string;
  clip: string;
}

interface ChartLines {
  lines: [name: string, colour: string, dashes: "solid" | "dashed" | "dotted" | "dashdot"][];
  times: number;
  /** The bins' edges on the chart's clock, or null if the times are frames. */
  startsMs: number[] | null;
  hasViewings: boolean;
}

interface ClipData {
  name: string;
  /** In video pixels, as is `picture`. */
  size: [width: number, height: number];
  picture: [x: number, y: number, width: number, height: number];
  /** When each frame starts, and the last ends. */
  edgesMs: number[];
  /** Each frame's middle on the analysis's clock. */
  clockMs: number[];
  /** The same from the study's events, if it has any. NaN is in no event's window. */
  eventClockMs: number[] | null;
  cuts: number[];
  events: [frame: number, name: string][];
  /** The events that time counts from. Null `viewings` means all. The roles may be "". */
  targets: {
    frames: [first: number, stop: number];
    event: string;
    viewings: number[] | null;
    target: string;
    distractor: string;
  }[];
  speaking: [id: string, first: number, stop: number][];
  /** How a point in each cell spreads along one side of the grid. */
  blur: [down: number[][], across: number[][]];
  /** The first frame of each file of maps or outlines. */
  mapStarts: number[];
  /** (groupings, viewings): the group's number, or -1. */
  groups: number[][];
  viewings: string[];
  /** Why each viewing was left out, or "". */
  dropped: string[];
  /** Columns, with a value for each viewing. NaN is missing. */
  quality: { heading: string; title: string; values: number[]; texts: string[] }[];
  footage: FootageData | null;
}

/** Frames count from the first packet here, which may lie before the clip. */
interface FootageData {
  codec: string;
  description: number[];
  orientation: [transposed: boolean, flippedAcross: boolean, flippedDown: boolean];
  /** The clip's first frame. */
  first: number;
  keyframes: number[];
  /** The first packet of each file. */
  starts: number[];
  packets: number;
  isStill: boolean;
}

/** One row that stays still, or keyframes up to where a cut interrupts them. */
interface Area {
  name: string;
  clip: string;
  id: string;
  /** The filled cells of a table of areas, whatever its columns. */
  rows: { points?: string; [column: string]: string | number | undefined }[];
  /** Names this content. */
  key: string;
  detected: boolean;
}
