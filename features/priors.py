"""Maps that do not depend on the video: the centre bias and the uniform map."""

from dataclasses import dataclass

import numpy as np

from salfuse._utils.rasters import gaussian
from salfuse.features.extractor import Maps, constant
from salfuse.features.video.footage import Footage


@dataclass(frozen=True)
class Center:
    """A Gaussian in fractions of the picture. The default is Coutrot and Guyader's."""

    sigma_x: float = 2.3 / 28
    sigma_y: float = 1.9 / 22.5
    key = None

    def __call__(self, footage: Footage) -> Maps:
        return constant(footage, gaussian(footage.shape, self.sigma_x, self.sigma_y))


class Uniform:
    """The catch-all for gaze that no other map explains."""

    key = None

    def __call__(self, footage: Footage) -> Maps:
        return constant(footage, np.ones(footage.shape))
