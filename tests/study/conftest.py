from ..io.conftest import videos as videos
