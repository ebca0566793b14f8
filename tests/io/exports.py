"""One synthetic recording, written as each tracker would, on its own screen and clock."""

import gzip
import io
import json

import numpy as np
import pytest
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
_NUDGE = 0.003
"""In pixels. It keeps a rounded fraction in the map's cell on whose edge the true position lies."""
_NUDGED = (_NUDGE, _NUDGE, 1)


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


def tobii_pro_lab_with_other_sensors():
    header = "Recording timestamp|Sensor|Participant name|Event|Gaze point X (MCSnorm)|"
    header += "Gaze point Y (MCSnorm)|Presented Stimulus name|Presented Media name"
    lines = []
    for o, c, truth in viewings():
        zero, shown = 3_000_000 * int(c), (f"Film {c} (1)", f"{c}.mp4")
        lines.append((zero, "", o, "VideoStimulusStart", "", "", "", ""))
        for t, x, y in samples(truth, 20, _NUDGED):
            time = zero + 1000 * t + 2000
            lines.append((time, "Eye Tracker", o, "", x / WIDTH, y / HEIGHT, *shown))
            lines += [(time + 50 * n, "GSR", o, "", "", "", *shown) for n in range(2)]
    return {"export.tsv": table(header, lines, decimal=",")}, "", ""


def tobii_sdk():
    header = "system_time_stamp|left_gaze_point_on_display_area|left_gaze_point_validity|"
    header += "right_gaze_point_on_display_area|right_gaze_point_validity"
    files = {}
    for o, c, truth in viewings():
        lines = [
            (8 * 10**9 + 1000 * t, '"(nan, nan)"', 0, f'"({x / WIDTH}, {y / HEIGHT})"', int(x == x))
            for t, x, y in samples(truth, 10)
        ]
        files[f"{o}_{c}.csv"] = table(header, lines, ",")
    recording = "onset = 'trial_start'\nfile_name = '{observer}_{clip}'"
    return files, "screen_px = [1920, 1080]\nvideo = 'fit'", recording


def pygaze():
    header = "TimeStamp|Event|GazePointXLeft|GazePointYLeft|ValidityLeft|GazePointXRight|"
    header += "GazePointYRight|ValidityRight|PupilValidityLeft"
    lines = {observer: [] for observer in OBSERVERS}
    for o, c, truth in viewings():
        zero = 2_000.0 * int(c)
        lines[o] += [("pygaze calibration report start",), (zero, f"PLAY {c}.mp4")]
        for t, x, y in samples(truth, 10, (0, 0, 10), lead_ms=50):
            left = (x, y, 1) if x == x else (-1, -1, 0)
            lines[o].append((zero + t + 0.5, "", *left, 700, 400, 0, 1))
    title = "pygaze initiation report start\ndisplay resolution: 1600x900\n"
    files = {f"{o}.tsv": title + table(header, lines[o]) for o in OBSERVERS}
    return files, "video = 'fit'", "onset_message = 'PLAY'"


def eyetribe():
    lines = {
        observer: [("MSG", "now", "", "display resolution: 1600x900")] for observer in OBSERVERS
    }
    for o, c, truth in viewings():
        zero, day = 50_000 * int(c), "2020-01-01 10:00:01.000"
        lines[o].append(("MSG", day, zero, "PLAY", f"{c}.mp4"))
        for t, x, y in samples(truth, 16, (0, 0, 10)):
            cells = (7, x, y, 5, 5, x + 10, y) if x == x else (4, 700, 400, 5, 5, 0, 0)
            lines[o].append((day, zero + t + 1, False, *cells))
    header = "timestamp|time|fix|state|rawx|rawy|avgx|avgy|Lrawx|Lrawy"
    files = {f"{o}.tsv": table(header, lines[o]) for o in OBSERVERS}
    return files, "video = 'fit'", "onset_message = 'PLAY'"


def iohub(eyes=("left_", "right_"), positions="screen_height", unit_px=(900, 900)):
    h5py = pytest.importorskip("h5py")
    start = [("session_id", "u4"), ("time", "f8")]
    gaze = [(f"{eye}gaze_{axis}", "f4") for eye in eyes for axis in "xy"]
    files = {}
    for number, o in enumerate(OBSERVERS):
        lines, log, stream = [], [], io.BytesIO()
        for c, clip in enumerate(CLIPS):
            zero = 30 + 2 * c
            log.append((1, zero + 0.125, -0.125, f"PLAY {clip}.mp4"))
            for t, x, y in samples(TRUTH[number, c] + _NUDGE, 10, (-800, -450, 10), lead_ms=50):
                good, bad = (x / unit_px[0], -y / unit_px[1]), (0.1, 0.1)
                cells = [(*good, *bad, 2), (*bad, *good, 20)][c] if eyes[1:] else (*good, 0)
                lost = (*bad * len(eyes), 22 if eyes[1:] else 2)
                lines.append((1, zero + (t + 1) / 1000, *(cells if x == x else lost)))
        with h5py.File(stream, "w") as file:
            events = file.create_group("data_collection/events")
            for kind, used in (("Binocular", len(eyes) == 2), ("Monocular", len(eyes) == 1)):
                rows = np.array(lines * used, [*start, *gaze, ("status", "u1")])
                events[f"eyetracker/{kind}EyeSampleEvent"] = rows
            fields = [*start, ("msg_offset", "f4"), ("text", "S128")]
            events["experiment/MessageEvent"] = np.array(log, fields)
        files[f"{o}.hdf5"] = stream.getvalue()
    recording = f"onset_message = 'PLAY'\npositions = '{positions}'"
    return files, "screen_px = [1600, 900]\nvideo = 'fit'", recording


def e_prime():
    header = "Subject|RTTime|XGazePosLeftEye|YGazePosLeftEye|ValidityLeftEye|TrialId|Film"
    lines = {observer: [] for observer in OBSERVERS}
    for o, c, truth in viewings():
        for t, x, y in samples(truth, 8, _NUDGED):  # the clock ticks more slowly than the tracker
            cells = (x / WIDTH, y / HEIGHT, 0) if x == x else (-1, -1, 4)
            lines[o].append((o, 4000 * int(c) + t // 20 * 20, *cells, int(c), f"{c}.mp4"))
    files = {f"Films-{o}-1.gazedata": table(header, lines[o]) for o in OBSERVERS}
    recording = "onset = 'trial_start'\ncolumns = { clip = 'Film' }"
    return files, "screen_px = [1920, 1080]\nvideo = 'fit'", recording


def iview():
    header = "Time|Type|Trial|L Raw X [px]|L POR X [px]|L POR Y [px]|Frame"
    lines = {observer: [] for observer in OBSERVERS}
    for o, c, truth in viewings():
        zero = 5_000_000 * int(c)
        lines[o].append((zero, "MSG", int(c), f"# Message: {c}.mp4"))
        for t, x, y in samples(truth, 20, (0, 0, 10)):
            point = (x, y) if x == x else (0, 0)
            lines[o].append((zero + 1000 * t + 500, "SMP", int(c), 7.5, *point, ""))
    title = "## [Run]\n## Subject:\t{}\n## Calibration Area:\t1600\t900\n## \n"
    files = {f"r{o}7 Samples.txt": title.format(o) + table(header, lines[o]) for o in OBSERVERS}
    return files, "video = 'fit'", "onset_message = 'Message'"


def pupil_core():
    header = "world_timestamp|world_index|gaze_timestamp|x_norm|y_norm|on_surf|confidence"
    files = {}
    for number, o in enumerate(OBSERVERS):
        lines, log = [], []
        for c, clip in enumerate(CLIPS):
            zero_s = 81_234.5 + 2 * c
            log.append((c, zero_s, f"PLAY {clip}.mp4", 0.0))
            for t, x, y in samples(TRUTH[number, c], 8, _NUDGED, lead_ms=80):
                cells = (x / WIDTH, 1 - y / HEIGHT, True, 0.9) if x == x else (0.5, 0.5, True, 0.2)
                lines.append((zero_s, 0, zero_s + t / 1000, *cells))
        files[f"{o}/surfaces/gaze_positions_on_surface_screen.csv"] = table(header, lines, ",")
        files[f"{o}/annotations.csv"] = table("index|timestamp|label|duration", log, ",")
    recording = "onset_message = 'PLAY'\nfile_name = '{observer}/surfaces/*'"
    return files, "screen_px = [1920, 1080]\nvideo = 'fit'", recording


def pupil_cloud():
    header = "section id|recording id|timestamp [ns]|gaze detected on surface|"
    header += (
        "gaze position on surface x [normalized]|gaze position on surface y [normalized]|blink id"
    )
    lines, log = [], []
    for o, c, truth in viewings():
        # Everybody is recorded at once, so only the id says whose an event is.
        zero = 1_700_000_000 * 10**9 + (2_000 * int(c) + 130 * int(o)) * 10**6
        log.append((o, zero, f"PLAY {c}.mp4", "recording"))
        for t, x, y in samples(truth, 5, _NUDGED, lead_ms=50):
            cells = (x / WIDTH, y / HEIGHT, "") if x == x else (0.5, 0.5, 1)
            lines.append(("s" + o, o, zero + t * 10**6, True, *cells))
    files = {
        "gaze.csv": table(header, lines, ","),
        "events.csv": table("recording id|timestamp [ns]|name|type", log, ","),
    }
    return files, "", "onset_message = 'PLAY'\npositions = 'video_fraction'"


def pupil_core_fixations():
    header = "world_timestamp|fixation_id|start_timestamp|duration|norm_pos_x|norm_pos_y|on_surf"
    files, display, recording = pupil_core()
    files = {name: text for name, text in files.items() if "annotations" in name}
    for number, o in enumerate(OBSERVERS):
        lines = [
            (0, t, 81_234.5 + 2 * c + t / 1000, ms, (x + shake) / WIDTH, 1 - y / HEIGHT, True)
            for c in range(len(CLIPS))
            for t, ms, x, y in fixations(TRUTH[number, c], _NUDGED)
            for shake in (-3, 1, 2)  # a row for each frame of the scene camera
        ]
        files[f"{o}/surfaces/fixations_on_surface_screen.csv"] = table(header, lines, ",")
    return files, display, recording


def pupil_cloud_fixations():
    header = "recording id|start timestamp [ns]|end timestamp [ns]|duration [ms]|"
    header += "fixation detected on surface|fixation x [normalized]|fixation y [normalized]"
    files, display, recording = pupil_cloud()
    lines = []
    for o, c, truth in viewings():
        for t, ms, x, y in fixations(truth, _NUDGED):
            start = 1_700_000_000 * 10**9 + (2_000 * int(c) + 130 * int(o) + t) * 10**6
            lines.append((o, start, start + ms * 10**6, ms, True, x / WIDTH, y / HEIGHT))
    files = {"fixations.csv": table(header, lines, ","), "events.csv": files["events.csv"]}
    return files, display, recording


def imotions():
    header = "Row|Timestamp|EventSource|SlideEvent|SourceStimuliName|EventSource|ET_GazeLeftx|"
    header += "ET_GazeLefty|ET_GazeRightx|ET_GazeRighty|EventSource|GSR RAW"
    lines = {observer: [] for observer in OBSERVERS}
    for o, c, truth in viewings():
        zero, nothing = 3_000.25 * int(c), [""] * 4
        for lead_ms, event in ((160, "StartSlide"), (0, "StartMedia")):
            lines[o].append((1, zero - lead_ms, 1, event, c, "", *nothing, "", ""))
        for t, x, y in samples(truth, 20, (0, 0, 12), lead_ms=140):
            eyes = (-1, -1, x, y) if x == x else (-1,) * 4
            lines[o].append((1, zero + t + 1, "", "", c, 1, *eyes, "", ""))
            lines[o] += [
                (1, zero + t + 1 + n / 10, "", "", c, "", *nothing, 1, 5) for n in range(2)
            ]
    title = "\ufeff#INFO\n#Respondent Name,{}\n#METADATA\n"
    title += (
        "#Display name" + header[3:].replace("|", ",") + ",Stimulus\n#Unit,Millisecond\n#DATA\n"
    )
    files = {f"00{o}_x.csv": title.format(o) + table(header, lines[o], ",") for o in OBSERVERS}
    return files, "screen_px = [1920, 1080]\nvideo = 'fit'", ""


def _jspsych_trials(number):
    place = (30 * number, 40, 4 + number)  # each observer has another window
    box = {"x": place[0], "y": 40, "width": WIDTH * place[2], "height": HEIGHT * place[2]}
    targets = {"#jspsych-video-keyboard-response-stimulus": box, "#next": box | {"y": 900}}
    yield {"trial_type": "instructions", "stimulus": '<p class="a">Watch,\nplease</p>'}
    for c, clip in enumerate(CLIPS):
        yield {"stimulus": "<p>+</p>", "webgazer_data": [{"x": 1, "y": 2, "t": 30}]}
        gaze = [
            {"x": x, "y": y, "t": t + 5}
            for t, x, y in samples(TRUTH[number, c], PERIOD_MS, place)
            if x == x
        ]
        stimulus = [f"video/{clip}.mp4", f"video/{clip}.webm"]
        yield {"stimulus": stimulus, "webgazer_data": gaze, "webgazer_targets": targets}


def jspsych_json():
    files = {f"{o}.json": json.dumps([*_jspsych_trials(n)]) for n, o in enumerate(OBSERVERS)}
    return files, "", ""


def jspsych_csv():
    def cell(value):
        text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        return '"' + text.replace('"', '""') + '"'

    names = ("subject", "trial_type", "stimulus", "webgazer_data", "webgazer_targets")
    lines = [
        [cell((trial | {"subject": o}).get(name, "")) for name in names]
        for number, o in enumerate(OBSERVERS)
        for trial in _jspsych_trials(number)
    ]
    return {"data.csv": table("|".join(map(cell, names)), lines, ",")}, "", ""


def labvanced(header="times|variable_name|values", form="{},{},{},0.9"):
    """Rows come by variable and are logged late, and the mouse is in the same columns."""
    files = {}
    for o in OBSERVERS:
        lines = {"Gaze": [], "Mouse": [], "Others": []}
        for c, truth in ((c, truth) for observer, c, truth in viewings() if observer == o):
            zero, keys = 1_700_000_000_000 + 5_000 * int(c), (o, 1, int(c))
            lines["Gaze"].append((*keys, zero - 300, "Gaze", ""))
            lines["Others"] += [(*keys, zero - 300, "Film", ""), (*keys, zero, "Film", f"{c}.mp4")]
            for t, x, y in samples(truth, 20, (0, 0, 5)):
                cells = form.format(*((x, y) if x == x else ("NaN", "NaN")), zero + t + 1)
                lines["Gaze"].append((*keys, zero + t + 400, "Gaze", cells))
                lines["Mouse"].append((*keys, zero + t, "Mouse", form.format(9, 9, zero + t + 9)))
        rows = [row for kind in lines.values() for row in kind]
        files[f"20{o}.csv"] = table(f"exp_subject_id|Task_Nr|Trial_Nr|{header}", rows, ",")
    return files, "screen_px = [800, 450]\nvideo = 'fit'", "onset_message = 'Film'"


def _gorilla(header, zone_y, late_ms=0):
    """The video fills the width of a zone that is square, and lies off the middle of the page."""
    files = {}
    for o, c, truth in viewings():
        side = 400 + 80 * int(
            o
        )  # of the zone, which is half the page's width and 0.8 of its height
        keys = (o, f"{c}.mp4", int(c) + 1)
        lines = [(*keys, 1, 0, "zone", 0, 0, 0, "Cross", 0.4, 0.5, 0.1, 0.1, side / 5, side / 8)]
        lines.append((*keys, 1, 10, "prediction", 0.5, 0.5, 1, "", *[0] * 6))
        lines.append((*keys, 2, 0, "zone", 0, 0, 0, "Film", 0.1, zone_y, 0.5, 0.8, side, side))
        for t, x, y in samples(truth + _NUDGE, PERIOD_MS, (0, (1 - HEIGHT / WIDTH) / 2, 1 / WIDTH)):
            cells = (0.1 + 0.5 * x, 0.95 - 0.8 * y, 0.9) if x == x else (0.3, 0.5, 0.1)
            lines.append((*keys, 2, t + 5, "prediction", *cells, "", *[0] * 6))
        if late_ms:  # time_elapsed starts late, by another amount in each trial
            lag, stamp = late_ms + 40 * int(o), 1_700_000_000_000 + 9_000 * int(c)
            lines.insert(2, (*keys, 2, 0, "new collection screen", 0, 0, 0, "", *[0] * 6))
            lines = [
                (*row[:4], row[4] - lag * (row[5] == "prediction"), *row[5:], stamp + row[4])
                for row in lines
            ]
        files[f"uploads/7-1-{o}-task-collection-{c}.csv"] = (
            table(header, lines, ",") + "END OF FILE"
        )
    return files, "box = 'Film'\nvideo = 'fit'", ""


def gorilla_1():
    header = "participant_id|filename|spreadsheet_row|screen_index|time_elapsed|type|"
    header += "x_pred_normalised|y_pred_normalised|face_conf|zone_name|zone_x_normalised|"
    header += (
        "zone_y_normalised|zone_width_normalised|zone_height_normalised|zone_width|zone_height"
    )
    return _gorilla(header + "|time_stamp", zone_y=0.15, late_ms=54)


def gorilla_2():
    header = "Participant Private ID|Filename|Spreadsheet Index|Screen Index|Elapsed|Type|"
    header += "Predicted Gaze X Normalised|Predicted Gaze Y Normalised|Face Detection Confidence|"
    header += "Zone Name|Zone X Normalised|Zone Y Normalised|Zone W Normalised|Zone H Normalised|"
    return _gorilla(header + "Zone W|Zone H", zone_y=0.95)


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
    plain_fixations,
    plain_samples,
    plain_frames,
    mapped,
    eyelink_samples,
    eyelink_fixations,
    dataviewer_fixations,
    dataviewer_samples,
    tobii_pro_lab,
    tobii_studio,
    begaze,
    gazepoint,
    bids,
    tobii_pro_lab_with_other_sensors,
    tobii_sdk,
    pygaze,
    eyetribe,
    iohub,
    e_prime,
    iview,
    pupil_core,
    pupil_cloud,
    pupil_core_fixations,
    pupil_cloud_fixations,
    imotions,
    labvanced,
    jspsych_json,
    jspsych_csv,
    gorilla_1,
    gorilla_2,
    coutrot,
    ledov,
    hevc,
    diem,
    dhf1k_samples,
    dhf1k_images,
)


def study_parts(writer, videos=None):
    """Return the arguments of `write_study` after its folder; without `videos`, clips have none."""
    files, display, recording = writer()
    alias = {coutrot: "clip_{n}", diem: "{clip}_640x360"}.get(writer, "")
    clips = "clip,video,stimulus,width,height,frames,fps\n" + "".join(
        f"{clip},{videos / f'{clip}.mp4' if videos else ''},{alias.format(n=n, clip=clip)},"
        f"{WIDTH},{HEIGHT},{FRAMES},{1000 / PERIOD_MS}\n"
        for n, clip in enumerate(CLIPS, 1)
    )
    gaze = {
        bids: "sub-*/beh/*_physio.tsv.gz",
        dhf1k_images: "annotation/*/fixation",
        pupil_core: "*/surfaces/gaze*",
        pupil_cloud: "gaze.csv",
        pupil_core_fixations: "*/surfaces/fix*",
        pupil_cloud_fixations: "fixations.csv",
    }.get(writer)
    settings = f"[display]\nvideo_width_deg = 30\n{display}\n[recording]\n{recording}\n"
    return files, settings, clips, gaze
