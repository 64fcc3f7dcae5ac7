"""The examples of whole jobs, each beside an independent implementation."""

import runpy
import subprocess
import sys

import numpy as np
import pytest

import gpukern
from support.tools import ROOT

SENTENCES = [
    "A cat sleeps on the warm windowsill.",
    "The kitten naps in the sun.",
    "Interest rates rose for the third quarter in a row, to the surprise of nobody.",
    "",
    "Naïve café owners in 東京 paid €4.50 🙂",
    "This one is cut short, since it has far more tokens than the model was trained on. " * 20,
]


def example(name):
    return runpy.run_path(ROOT / "examples" / f"{name}.py")


def require(*modules):
    for module in modules:
        pytest.importorskip(module, reason=f"needs {module}: run .ci/setup.d/examples")


def run_without(modules, name, *arguments):
    """Runs an example as a program, in which these modules cannot be imported."""
    code = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({modules})); del sys.argv[0]; "
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    command = [sys.executable, "-c", code, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def onnx_vectors():
    """ONNX Runtime's, from an export of the same model. Each text goes alone, with no padding."""
    require("huggingface_hub", "safetensors", "tokenizers", "onnxruntime")
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    export = "Xenova/all-MiniLM-L6-v2"
    session = InferenceSession(hf_hub_download(export, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(export, "tokenizer.json")).compile()
    means = []
    for text in tokenizer.encode_batch(SENTENCES, padding=None, truncation=None):
        *body, end = text.ids
        ids = np.array([[*body[:255], end]], np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        means.append(session.run(["last_hidden_state"], inputs)[0][0].mean(axis=0, dtype=float))
    return means / np.linalg.norm(means, axis=1, keepdims=True)


@pytest.mark.parametrize(("dtype", "cosine"), [(np.float32, 0.9999), (np.float16, 0.999)])
def test_embed_matches_onnx_runtime(onnx_vectors, dtype, cosine):
    embed = example("embed")["load"](dtype=dtype)
    vectors = embed(SENTENCES)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    assert (vectors * onnx_vectors).sum(axis=1).min() > cosine

    # Two whole batches, of which the second is a replay on other texts, and then a short one.
    picks = [0] * 64 + [1] * 64 + [3]
    vectors = embed([SENTENCES[index] for index in picks])
    assert (vectors * onnx_vectors[picks]).sum(axis=1).min() > cosine


@pytest.mark.parametrize(("quantized", "cosine"), [("int8", 0.99), ("float8", 0.99), ("int4", 0.8)])
def test_embed_with_quantized_weights(onnx_vectors, quantized, cosine):
    """`pytest -s` prints the figures that docs/products.md quotes."""
    cosines = (example("embed")["load"](quantized=quantized)(SENTENCES) * onnx_vectors).sum(axis=1)
    print(f"\n{quantized}: mean {cosines.mean():.4f}, least {cosines.min():.4f}")
    assert cosine < cosines.min() < 0.99999


def test_embed_runs_from_a_folder_without_pytorch(onnx_vectors):
    from huggingface_hub import snapshot_download

    names = example("embed")
    folder = snapshot_download(names["MODEL"], allow_patterns=names["FILES"])
    output = run_without(["torch"], "embed.py", "--model", folder, *SENTENCES[:3])
    cosines = [float(line.split()[0]) for line in output.splitlines()]
    np.testing.assert_allclose(cosines, onnx_vectors[:3] @ onnx_vectors[0], atol=1e-3)


@pytest.mark.parametrize("offset", [0, 1000])
def test_nearest_neighbours_match_scikit_learn(offset):
    neighbors = pytest.importorskip("sklearn.neighbors", reason="needs scikit-learn")
    points = np.random.default_rng(0).standard_normal((3040, 37), np.float32) + offset
    vectors, batches = points[:3000], points[3000:].reshape(2, 20, -1)
    search = example("nearest_neighbours")["index"](vectors)
    reference = neighbors.NearestNeighbors().fit(vectors.astype(float))
    for queries in batches:
        distances, indices = search(queries, 7).value
        expected_distances, expected_indices = reference.kneighbors(queries.astype(float), 7)
        np.testing.assert_array_equal(indices, expected_indices)
        np.testing.assert_allclose(distances, expected_distances, rtol=1e-5)


@pytest.mark.parametrize("offset", [0, 1000])
def test_kmeans_matches_scikit_learn(offset):
    cluster = pytest.importorskip("sklearn.cluster", reason="needs scikit-learn")
    points = np.random.default_rng(0).standard_normal((2000, 19), np.float32) + offset
    exact = points.astype(float)
    reference = cluster.KMeans(11, init=exact[:11], n_init=1, max_iter=5, tol=0).fit(exact)
    assert reference.n_iter_ == 5  # It has not settled, so every step shows.
    for given in (points, gpukern.to_device(points)):
        centres, labels = example("kmeans")["kmeans"](given, given[:11], 5).value
        np.testing.assert_array_equal(labels, reference.labels_)
        np.testing.assert_allclose(centres, reference.cluster_centers_, atol=1e-4)


def test_principal_components_match_numpy(tmp_path):
    names = example("principal_components")
    x = np.load(names["write_sample"](tmp_path / "x.npy"), mmap_mode="r")
    variances, directions = names["principal_components"](x, 4)
    expected, vectors = np.linalg.eigh(np.cov(x, rowvar=False))
    np.testing.assert_allclose(variances, expected[:-5:-1], rtol=1e-10)
    np.testing.assert_allclose(abs(directions @ vectors[:, :-5:-1]), np.eye(4), atol=1e-9)


def test_a_centre_without_points_stays():
    points, start = np.float32([[0, 0], [2, 0]]), np.float32([[0, 1], [50, 50]])
    centres, labels = example("kmeans")["kmeans"](points, start).value
    assert (centres.tolist(), labels.tolist()) == ([[1, 0], [50, 50]], [0, 0])


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("kmeans.py", "16000 of 16000"),
        ("nearest_neighbours.py", "256 of 256"),
        ("principal_components.py", "largest variances: "),
    ],
)
def test_it_runs_with_gpukern_alone(name, start):
    assert run_without(["torch", "sklearn"], name).startswith(start)
