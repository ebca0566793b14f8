import numpy as np
import pytest
from PIL import ExifTags, Image

from salfuse._utils.errors import InputError
from salfuse.features.geometry import Rect
from salfuse.features.given import ArrayMaps, ImageMaps
from salfuse.features.video.footage import Footage
from salfuse.features.video.source import Source

FOOTAGE = Footage(Source("clip", None, 0, np.array([0.0, 40]), (64, 40), Rect(0, 0, 64, 40)), 0, 2)
RAMP = np.arange(40 * 64, dtype=np.uint16).reshape(40, 64) * 25


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_sixteen_bit_map_is_whole_and_upright(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = np.flip(RAMP, [(), (1,), (0, 1), (0,)][(orientation - 1) % 4])
    path = tmp_path / f"map.{suffix}"
    Image.fromarray(stored.T if orientation > 4 else stored).save(path, exif=exif)
    assert ImageMaps((path,), "")(FOOTAGE).values[0] == pytest.approx(RAMP / RAMP.max(), abs=1e-5)


def test_only_the_transparent_level_of_a_sixteen_bit_map_is_empty(tmp_path):
    Image.fromarray(RAMP).save(tmp_path / "map.png", transparency=500)
    values = ImageMaps((tmp_path / "map.png",), "")(FOOTAGE).values[0]
    assert values == pytest.approx(np.where(RAMP == 500, 0, RAMP) / RAMP.max(), abs=1e-5)


@pytest.mark.parametrize("removed", [False, True])
def test_a_replaced_map_file_gives_no_maps(tmp_path, removed):
    def save(values):
        Image.fromarray(values).save(tmp_path / "map.png")
        np.save(tmp_path / "map.npy", values)

    save(RAMP)
    extractors = ImageMaps((tmp_path / "map.png",), ""), ArrayMaps(tmp_path / "map.npy")
    save(RAMP[::2])
    for path in tmp_path.iterdir() if removed else ():
        path.unlink()
    for extractor in extractors:
        with pytest.raises(InputError, match="changed, replaced or removed"):
            extractor(FOOTAGE)
