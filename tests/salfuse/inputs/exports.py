"""One synthetic recording, written as each tracker would, on its own screen and clock."""

import gzip
import io
import json

import numpy as np
from PIL import Image
from scipy.io import savemat

WIDTH, HEIGHT, FRAMES, PERIOD_MS = 160, 90, 20, 40
CLIPS = ("001", "002")
OBSERVERS = ("1", "2", "3", "4", "5", "6")
_HOLD = 4
_SPOTS = np.random.default_rng(5).integers(
    (20, 15), (140, 75), (len(OBSERVERS), len(CLIPS), FRAMES // _HOLD, 2)
)
TRUTH = _SPOTS.repeat(_HOLD, axis=2).astype(float)
"""Observer, clip, frame, then x and y in video pixels."""
TRUTH[0, 0, 8:12] = np.nan  # a blink


def viewings():
    for o, observer in enumerate(OBSERVERS):
        for c, clip in enumerate(CLIPS):
            yield observer, clip, TRUTH[o, c]


def samples(truth, step_ms, place=(0, 0, 1), lead_ms=0):
    """Yield time, x and y; `place` is the video's left, top and scale on the screen."""
    for time_ms in range(-lead_ms, FRAMES * PERIOD_MS, step_ms):
        x, y = truth[time_ms // PERIOD_MS] if time_ms >= 0 else (5, 5)
        yield time_ms, place[0] + x * place[2], place[1] + y * place[2]


def fixations(truth, place=(0, 0, 1)):
    every = samples(truth, _HOLD * PERIOD_MS, place)
    return [(time_ms, _HOLD * PERIOD_MS - 10, x, y) for time_ms, x, y in every if x == x]


def table(header, lines, separator="\t", missing="", decimal="."):
    def cell(value):
        if isinstance(value, float):
            return missing if np.isnan(value) else f"{value:.6f}".replace(".", decimal)
        return str(value)

    lines = [separator.join(map(cell, line)) for line in lines]
    return "\n".join([header.replace("|", separator), *lines] if header else lines) + "\n"


def plain_fixations():
    lines = [(o, c, *row) for o, c, truth in viewings() for row in fixations(truth)]
    return {"gaze.csv": table("observer|clip|start_ms|duration_ms|x|y", lines, ",")}, "", ""


def plain_samples():
    lines = [(o, c, *row) for o, c, t in viewings() for row in samples(t, 10, (160, 0, 10))]
    display = "screen_px = [1920, 900]\nvideo = 'fit'"
    return {"gaze.csv": table("observer|clip|time_ms|x|y", lines, ",")}, display, ""


def plain_frames():
    lines = [(o, c, i, *point) for o, c, truth in viewings() for i, point in enumerate(truth)]
    return {"gaze.csv": table("observer|clip|frame|x|y", lines, ",")}, "", ""


def mapped():
    files = {
        f"{o}/{c}.txt": table(
            "Clock|GX|GY|State",
            [
                (77 + t / 1000, *((x - 80, 45 - y, "ok") if x == x else (3.0, 3.0, "lost")))
                for t, x, y in samples(truth, 20)
            ],
        )
        for o, c, truth in viewings()
    }
    recording = """file_name = '{observer}/{clip}'\ntime_unit = 's'\nonset = 'trial_start'
        columns = { time = 'Clock', x = 'GX', y = 'GY', valid = 'State' }
        valid_values = ['ok']\norigin = 'center'"""
    return files, "screen_px = [800, 600]\nvideo = 'centered'", recording


def _asc(trial_lines):
    files = {}
    for number, (observer, clip, truth) in enumerate(viewings()):
        zero = 5_000_000 + 9_001 * number
        lines = [
            f"MSG\t{zero - 150} TRIALID {number}",
            f"MSG\t{zero - 101} GAZE_COORDS 0.00 0.00 1279.00 1023.00",
            f"START\t{zero - 100} \tLEFT\tRIGHT\tSAMPLES\tEVENTS",
            *trial_lines(zero, clip, truth),
            f"END\t{zero + 800} \tSAMPLES\tEVENTS",
            f"MSG\t{zero + 850} !V TRIAL_VAR video {clip}.mp4\n",
        ]
        files[f"{observer}.asc"] = files.get(f"{observer}.asc", "**\n") + "\n".join(lines)
    return files


def eyelink_samples():
    def lines(zero, clip, truth):
        yield f"MSG\t{zero - 30} -30 VIDEO_START"
        both = samples(truth, 4, (0, 152, 8), lead_ms=100)
        rows = [(zero + t, x - 3, y, 900, x + 3, y, 900, ".....") for t, x, y in both]
        yield table("", rows, missing="   .").rstrip()

    return _asc(lines), "video = 'fit'", "onset_message = 'VIDEO_START'"


def eyelink_fixations():
    def lines(zero, clip, truth):
        for frame in range(FRAMES):
            yield f"MSG\t{zero + PERIOD_MS * frame} 0 !V VFRAME {frame + 1} 560 467 ../{clip}.mp4"
        for start, length, x, y in fixations(truth, (560, 467, 1)):
            for eye, shift in (("L", -2), ("R", 2)):
                start_ms = zero + start
                yield f"EFIX {eye}   {start_ms}\t{start_ms + length}\t{length}\t{x + shift}\t{y}\t9"

    return _asc(lines), "video = 'centered'", ""


def dataviewer_fixations():
    header = "RECORDING_SESSION_LABEL|TRIAL_INDEX|Movie|Began|CURRENT_FIX_START|"
    header += "CURRENT_FIX_DURATION|CURRENT_FIX_X|CURRENT_FIX_Y"
    lines = [
        (o, int(c), f"{c}.mp4", 700 * int(o), 700 * int(o) + start, *rest)
        for o, c, truth in viewings()
        for start, *rest in fixations(truth, (100, 50, 2))
    ]
    recording = "columns = { clip = 'Movie', onset = 'Began' }"
    return {"report.xls": table(header, lines)}, "video = [100, 50, 320, 180]", recording


def dataviewer_samples():
    header = "RECORDING_SESSION_LABEL|TRIAL_INDEX|VIDEO_NAME|TIMESTAMP|LEFT_GAZE_X|LEFT_GAZE_Y|"
    header += "RIGHT_GAZE_X|RIGHT_GAZE_Y|RIGHT_IN_BLINK|SAMPLE_MESSAGE"
    lines = [
        (o, int(c), f"{c}.mp4", 10**6 * int(c) + t, ".", ".", x, y, int(x != x), "." if t else "GO")
        for o, c, truth in viewings()
        for t, x, y in samples(truth, 10, (0, 0, 12), lead_ms=200)
    ]
    display = "screen_px = [1920, 1080]\nvideo = 'stretch'"
    return {"report.txt": table(header, lines, missing=".")}, display, "onset_message = 'GO'"


def tobii_pro_lab(unit="[μs]", per_ms=1000):
    header = f"\ufeffRecording timestamp {unit}|Participant name|Recording name|Event|Event value|"
    header += "Gaze point X [DACS px]|Gaze point Y [DACS px]|Validity left|Validity right|"
    header += "Presented Stimulus name"
    lines = []
    for o, c, truth in viewings():
        zero, start = 3_000 * int(c), (o, f"Recording{o}")
        lines.append(((zero - 20) * per_ms, *start, "", "", 9.0, 9.0, "Valid", "Valid", ""))
        lines.append((zero * per_ms, *start, "VideoStimulusStart", c, "", "", "", "", ""))
        for t, x, y in samples(truth, 8, (0, 60, 12)):
            cells = (x, y, "Invalid", "Valid") if x == x else (50.0, 90.0, "Invalid", "Invalid")
            lines.append(((zero + t + 2) * per_ms, *start, "", "", *cells, c))
    return {"export.tsv": table(header, lines, decimal=",")}, "video = [0, 60, 1920, 1080]", ""


def tobii_studio():
    header = "Timestamp|GazePointXLeft|GazePointYLeft|ValidityLeft|GazePointXRight|GazePointYRight|"
    header += (
        "ValidityRight|Event|Descriptor|StimuliName|MediaWidth|MediaHeight|MediaPosX|MediaPosY"
    )
    lines = {observer: [] for observer in OBSERVERS}
    for o, c, truth in viewings():
        zero = 2_000 * int(c)
        lines[o].append((zero - 20, 7, 7, 0, 7, 7, 0, "", "", "No media", 1280, 1024, 0, 0))
        lines[o].append((zero, *[""] * 6, "MovieStart", f"{c}.mp4", *[""] * 5))
        for t, x, y in samples(truth, 20, (320, 332, 4)):
            right = (x, y, 0) if x == x else (-1280, -1024, 4)
            media = (f"{c}.mp4", 640, 360, 320, 332)
            lines[o].append((zero + t + 5, -1280, -1024, 4, *right, "", "", *media))
    return {f"{o}.tsv": table(header, lines[o], decimal=",") for o in OBSERVERS}, "", ""


def begaze():
    header = "RecordingTime [ms]|Trial|Stimulus|Participant|Category Right|"
    header += "Point of Regard Right X [px]|Point of Regard Right Y [px]"
    lines = []
    for o, c, truth in viewings():
        zero, start = 4_522_735.03 + 5_000 * int(c), (f"Trial{c}", f"{c}.avi", o)
        lines.append((zero, *start, "Separator", "-", "-"))
        for t, x, y in samples(truth, 16, (160, 90, 10)):
            cells = ("Fixation", x, y) if x == x else ("Blink", 0.0, 0.0)
            lines.append((zero + t + 2, *start, *cells))
    return {"raw.csv": table(header, lines, ";", decimal=",")}, "video = [160, 90, 1600, 900]", ""


def gazepoint():
    lines = {observer: [] for observer in OBSERVERS}
    for o, c, truth in viewings():
        for t, x, y in samples(truth, 16, (0, 60, 12)):
            cells = (x / 1920, y / 1200, 1) if x == x else (0.4, 0.4, 0)
            lines[o].append((int(c), c, t / 1000, *cells, ""))
    header = "MEDIA_ID|MEDIA_NAME|TIME(2022/09/19 13:34:49.156)|BPOGX|BPOGY|BPOGV|"
    files = {f"{o}_all_gaze.csv": table(header, lines[o], ",") for o in OBSERVERS}
    return files, "screen_px = [1920, 1200]\nvideo = 'fit'", ""


def bids():
    screen = {"ScreenResolution": [800, 600], "ScreenOrigin": ["bottom", "left"]}
    files = {"task-films_events.json": json.dumps({"StimulusPresentation": screen})}
    for o, observer in enumerate(OBSERVERS):
        run = f"sub-{observer}/beh/sub-{observer}_task-films"
        events = [(2.0 * int(c), 0.8, f"movies/{c}.mp4") for c in CLIPS]
        files[f"{run}_events.tsv"] = table("onset|duration|stim_file", events)
        for number, (eye, shift) in enumerate((("left", -4), ("right", 4)), 1):
            lines = [(90_000, 1.0, 1.0)] + [
                (90_000 + 1500 + 2000 * int(clip) + t, x + shift, 600 - y)
                for c, clip in enumerate(CLIPS)
                for t, x, y in samples(TRUTH[o, c], 10, (0, 75, 5))
            ]
            name = f"{run}_recording-eye{number}_physio"
            files[f"{name}.tsv.gz"] = gzip.compress(table("", lines, missing="n/a").encode())
            files[f"{name}.json"] = json.dumps(
                {
                    "Columns": ["timestamp", "x_coordinate", "y_coordinate"],
                    "SamplingFrequency": 100,
                    "StartTime": -1.5,
                    "RecordedEye": eye,
                    "timestamp": {"Units": "ms"},
                }
            )
    return files, "video = 'fit'", ""


def _matlab(variables):
    stream = io.BytesIO()
    savemat(stream, variables)
    return stream.getvalue()


def coutrot():
    info = {"nframe": FRAMES, "fps": 25, "vidwidth": 720, "vidheight": 576}
    clips = {
        f"clip_{c + 1}": {"data": (TRUTH[:, c] * (720 / WIDTH, 576 / HEIGHT)).T, "info": info}
        for c in range(len(CLIPS))
    }
    database = {"Coutrot_Database1": {"OriginalSounds": clips, "Header": "about"}}
    return {"coutrot_database1.mat": _matlab(database)}, "", ""


def ledov():
    files = {}
    for clip in CLIPS:
        lines = [(int(o), *row) for o, c, t in viewings() if c == clip for row in fixations(t)]
        data = {"VideoSize": [WIDTH, HEIGHT], "fixdata": np.array(lines, np.uint16)}
        files[f"{clip}/Data.mat"] = _matlab({"Data": data})
    return files, "", ""


def hevc():
    lines = [(int(o), int(c), *row) for o, c, truth in viewings() for row in fixations(truth)]
    database = {
        "fixdata": np.array([*lines, (1, np.nan, 0, 100, 5, 5), (0, 1, 0, 100, 5, 5)]),
        "video_names_list": np.array(CLIPS, object),
        "videos_info": {"size": [[WIDTH, HEIGHT]] * len(CLIPS)},
    }
    return {"video_database.mat": _matlab({"video_database": database})}, "", ""


def diem():
    files = {}
    for o, c, truth in viewings():
        lines = [
            (frame, *((x - 5, y, 900, 1, x + 5, y, 900, 2) if x == x else (600, 450, 0, 0) * 2))
            for frame, (_, x, y) in enumerate(samples(truth, PERIOD_MS, (320, 300, 4)), 1)
        ]
        files[f"{c}_640x360/event_data/{o}.asc_7_{c}_640x360.txt"] = table("", lines)
    return files, "", ""


def dhf1k_samples():
    header = "Time|Type|Trial|L Dia X [px]|L Dia Y [px]|L POR X [px]|L POR Y [px]|L Event Info"
    files = {}
    for o, c, truth in viewings():
        lines = [
            (
                8 * 10**9 + 1000 * t,
                "SMP",
                1,
                9,
                9,
                *((x, y, "Fixation") if x == x else (9, 99, "-")),
            )
            for t, x, y in samples(truth, 4, (0, 45, 9))
        ]
        files[f"exportdata_train/{o}/{o}_Trail{c}.txt"] = table(header, lines)
    return files, "", ""


def dhf1k_images():
    files = {}
    for c, clip in enumerate(CLIPS):
        for frame in range(FRAMES):
            pixels, stream = np.zeros((360, 640), np.uint8), io.BytesIO()
            x, y = (4 * TRUTH[:, c, frame][np.isfinite(TRUTH[:, c, frame, 0])]).astype(int).T
            pixels[y, x] = 255
            Image.fromarray(pixels).save(stream, "png", compress_level=1)
            files[f"annotation/0{clip}/fixation/{frame + 1:04}.png"] = stream.getvalue()
    return files, "", ""


WRITERS = (
    plain_fixations, plain_samples, plain_frames, mapped, eyelink_samples, eyelink_fixations,
    dataviewer_fixations, dataviewer_samples, tobii_pro_lab, tobii_studio, begaze, gazepoint, bids,
    coutrot, ledov, hevc, diem, dhf1k_samples, dhf1k_images,
)  # fmt: skip


def study_parts(writer, videos=None):
    """Return the arguments of `write_study` after its folder; without `videos`, clips have none."""
    files, display, recording = writer()
    alias = {coutrot: "clip_{n}", diem: "{clip}_640x360"}.get(writer, "")
    clips = "clip,video,stimulus,width,height,frames,fps\n" + "".join(
        f"{clip},{videos / f'{clip}.mp4' if videos else ''},{alias.format(n=n, clip=clip)},"
        f"{WIDTH},{HEIGHT},{FRAMES},{1000 / PERIOD_MS}\n"
        for n, clip in enumerate(CLIPS, 1)
    )
    gaze = {bids: "sub-*/beh/*_physio.tsv.gz", dhf1k_images: "annotation/*/fixation"}.get(writer)
    settings = f"[display]\nvideo_width_deg = 30\n{display}\n[recording]\n{recording}\n"
    return files, settings, clips, gaze
