#!/usr/bin/env python3
"""Pass arrays to strida and back, and check that nothing is copied.

pip install maturin && maturin develop --release   # in this folder, in a virtual environment
python3 check.py numpy torch cupy onnxruntime      # torch and cupy need an NVIDIA GPU
"""

import sys
from typing import Any

import numpy as np
import strida_example as strida

VALUES = np.random.default_rng(1).normal(size=(300, 201)).astype(np.float32)


def assert_softmax(found: Any, given: Any) -> None:
    powers = np.exp(given.astype(np.float64))
    np.testing.assert_allclose(found, powers / powers.sum(-1, keepdims=True), rtol=1e-5)


def views(x: Any) -> list[Any]:
    return [x, x.T, x[1:, 3::2], x[7]]


def check_numpy() -> None:
    frozen = np.broadcast_to(VALUES[0], (4, 201))
    for x in [*views(VALUES), VALUES[::-1, ::-3], frozen]:
        references = sys.getrefcount(x)
        assert strida.address(x) == x.ctypes.data
        result = strida.softmax(x)
        assert sys.getrefcount(x) == references, "the deleter ran once"
        copy, y = np.from_dlpack(result, copy=True), np.from_dlpack(result)
        assert y.ctypes.data == result.address != copy.ctypes.data
        copy[...] = 0
        assert_softmax(y, x)
    assert np.from_dlpack(strida.softmax(VALUES[:0])).shape == (0, 201)
    with np.testing.assert_raises_regex(ValueError, "holds f64, not f32"):
        strida.softmax(np.ones(3))


def check_torch() -> None:
    import torch

    for device in ["cpu", "cuda"]:
        for x in views(torch.tensor(VALUES, device=device)):
            assert strida.address(x) == x.data_ptr()
            result = strida.softmax(x)
            y = torch.from_dlpack(result)
            assert y.data_ptr() == result.address and y.device == x.device
            assert_softmax(y.cpu().numpy(), x.cpu().numpy())

    source, x = torch.tensor(VALUES, device="cuda"), torch.zeros(VALUES.shape, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # The input is filled late, and the result is read long after Python has dropped it.
        torch.cuda._sleep(200_000_000)
        y = torch.from_dlpack(strida.softmax(x.copy_(source)))
        torch.cuda._sleep(200_000_000)
        late = y.clone()
        del y
    strida.softmax(source.flip(0))
    torch.cuda.synchronize()
    assert_softmax(late.cpu().numpy(), VALUES)


def check_cupy() -> None:
    import cupy

    for stream in [cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)]:
        with stream:
            for x in views(cupy.asarray(VALUES)):
                assert strida.address(x) == x.data.ptr
                result = strida.softmax(x)
                y = cupy.from_dlpack(result)
                assert y.data.ptr == result.address
                assert_softmax(y.get(), x.get())


def check_onnxruntime() -> None:
    import onnx
    import onnxruntime

    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[N, M] x) => (float[N, M] y) {y = Log(x)}'
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    result = strida.softmax(VALUES)
    value = onnxruntime.OrtValue.ortvalue_from_numpy(np.from_dlpack(result))
    assert value.data_ptr() == result.address
    assert_softmax(np.exp(session.run(None, {"x": value})[0]), VALUES)


for library in sys.argv[1:] or ["numpy"]:
    globals()[f"check_{library}"]()
    print(f"{library}: ok")
