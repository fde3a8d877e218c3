from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import CORPUS, Workspace, corpus_models  # noqa: E402


@pytest.fixture
def work(tmp_path: Path) -> Workspace:
    return Workspace(tmp_path)


@pytest.fixture
def corpus() -> Path:
    """The folder of real models, with tflite/ and relay/ in it. Without it the test is skipped."""
    if not CORPUS.is_dir():
        pytest.skip("the real models are not at hand")
    return CORPUS


@pytest.fixture(params=corpus_models(), ids=lambda path: path.stem)
def corpus_model(request: pytest.FixtureRequest) -> Path:
    """Each real .tflite model in turn."""
    return Path(request.param)
