"""A real Triton server, against the in-process runtime."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2

from modelserver import triton_repository
from modelserver.bundle import SHIPPED, Bundle
from modelserver.errors import ModelError
from modelserver.tagger import Tagger
from modelserver.triton_client import Triton, TritonRuntime
from streams import synthetic
from streams.detection.rises import Sensitivity
from streams.stages import Stages
from tests.stack import replay
from tests.stack.services import Stack, fetch, free_port, until
from tests.support import calm


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("triton")) as stack:
        stack.start_triton()
        yield stack


@pytest.fixture(scope="module")
def bundle():
    return Bundle.load(SHIPPED / "fast")


def texts(count):
    chooser = random.Random(0)
    return [synthetic.ordinary(chooser) for _ in range(count)]


def statistics(served):
    page = fetch(served.triton.url.replace("/ready", "/stats"))[1]
    versions = json.loads(page)["model_stats"]
    return [sum(version[name] for version in versions) for name in ("inference_count", "execution_count")]


def is_ready(served, bundle):
    version = triton_repository.version_of(bundle.model_id)
    return fetch(served.triton.url.replace("/ready", f"/versions/{version}/ready"))[0] == 200


def test_awkward_and_overlong_posts_are_read_as_in_process(served, bundle):
    """Traps: non-ASCII text and a trailing NUL; a post with more windows than the batch size."""
    posts = [*replay.AWKWARD, *texts(50)]
    expected = Tagger(bundle).tag(posts)
    assert len(bundle.splitter().encode(posts)[5].windows) > 32
    assert any(reading.spans for reading in expected)
    assert served.settings.open_tagger(bundle).tag(posts) == expected


def test_requests_of_mixed_lengths_are_batched_and_read_the_same(served, bundle):
    """Trap: the dynamic batcher does not merge different lengths."""
    posts, tagger = texts(200), served.settings.open_tagger(bundle)
    before = statistics(served)
    with ThreadPoolExecutor(12) as pool:
        readings = [reading for (reading,) in pool.map(lambda post: tagger.tag([post]), posts)]
    requests, executions = (now - then for now, then in zip(statistics(served), before, strict=True))
    assert executions < requests == 200
    assert readings == Tagger(bundle).tag(posts)


def test_a_new_version_loads_under_load(served, bundle):
    old, posts, stop = served.settings.open_tagger(bundle), texts(8), threading.Event()
    child, expected = replay.child_of(bundle), old.tag(posts)
    with pytest.raises(ModelError, match="has not loaded"):
        served.settings.open_tagger(child)

    def keep_reading():
        while not stop.wait(0.02):
            assert old.tag(posts) == expected

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(keep_reading)
        try:
            triton_repository.write(served.folder / "repository", child, "int8", 2, gpu=False)
            until(lambda: is_ready(served, child))
        finally:
            stop.set()
        reading.result()
    assert served.settings.open_tagger(child).tag(posts) == Tagger(child).tag(posts) != expected


def test_a_batch_whose_version_was_dropped_is_read_by_the_serving_model(served, bundle, store):
    serving = [served.settings.open_tagger(bundle)]
    stages = Stages(store, lambda: serving[-1], Sensitivity())
    posts = calm(1)
    batch, latest = stages.admit(posts), replay.child_of(replay.child_of(bundle))
    for _ in range(triton_repository.VERSIONS_KEPT):
        latest = replay.child_of(latest)
        triton_repository.write(served.folder / "repository", latest, "int8", 2, gpu=False)
    until(lambda: is_ready(served, latest) and not is_ready(served, bundle))
    serving.append(served.settings.open_tagger(latest))
    with pytest.raises(ModelError):
        stages.tag(batch)
    stages.store(batch, stages.tag(batch))
    assert store.column("SELECT DISTINCT model FROM posts") == [latest.model_id]
    assert not stages.admit(posts).to_tag


def test_only_the_latest_versions_are_kept_and_the_gpu_configuration_parses(bundle, tmp_path):
    bundles = [bundle]
    for _ in range(3):
        bundles.append(replay.child_of(bundles[-1]))
    for one in (*bundles[:3], bundles[0], bundles[3]):
        triton_repository.write(tmp_path, one, "int8", 1, gpu=True)
    kept = {triton_repository.version_of(bundles[number].model_id) for number in (0, 2, 3)}
    assert {path.name for path in (tmp_path / "stresswatch").iterdir()} == {*kept, "config.pbtxt"}
    config = text_format.Parse(
        (tmp_path / "stresswatch/config.pbtxt").read_text(), model_config_pb2.ModelConfig()
    )
    assert config.instance_group[0].kind == model_config_pb2.ModelInstanceGroup.KIND_GPU


def test_a_server_that_is_not_there_is_named(bundle):
    with pytest.raises(ModelError, match=r"Triton at 127\.0\.0\.1:\d+ failed"):
        TritonRuntime(Triton(f"127.0.0.1:{free_port()}"), bundle.model_id)
