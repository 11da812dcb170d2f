import imageio.v3 as imageio
import numpy as np
import pandas as pd
import pytest

from aerograsp.pipeline.report.videos import StoredVideo


def test_a_strip_runs_to_the_end_of_a_long_video(tmp_path):
    brightening = np.broadcast_to(np.arange(251, dtype=np.uint8)[:, None, None, None], (251, 32, 32, 3))
    imageio.imwrite(tmp_path / "video.mp4", brightening)
    strip = imageio.imread(StoredVideo("", "", pd.DataFrame(), (tmp_path / "video.mp4").read_bytes()).strip())
    assert strip[8, 8::16, 0].tolist() == pytest.approx([0, 50, 100, 150, 200, 250], abs=4)
