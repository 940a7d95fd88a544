import random
from io import BytesIO

import pytest

from tests.web.compressors import COMPRESSORS
from tests.web.serving import serving
from tests.web.test_otlp import PROTOBUF, TRACES, encoded, post
from toolwitness.web.intake.compression import decompressed

each_compression = pytest.mark.parametrize("name", COMPRESSORS)


@each_compression
def test_any_bytes_come_back_in_chunks_of_at_most_a_mebibyte(name):
    rng = random.Random(15)
    for size in (0, 1, 2**16, 2**20 - 1, 2**20, 2**20 + 1, 5 * 2**20):
        noise = rng.randbytes(rng.randint(0, min(size, 200_000)))
        body = noise.ljust(size)
        chunks = list(decompressed(BytesIO(COMPRESSORS[name](body)), name))
        assert b"".join(chunks) == body
        assert max(map(len, chunks), default=0) <= 2**20


@each_compression
@serving()
async def test_a_compressed_export_gives_the_same_original(served, name):
    body = encoded(TRACES, PROTOBUF)
    await post(served, body, PROTOBUF)
    assert await post(served, COMPRESSORS[name](body), PROTOBUF, **{"Content-Encoding": name.upper()}) == (200, b"")
    plain, compressed = served.records
    assert plain.original == compressed.original
