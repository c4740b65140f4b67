"""Predict through kserve's client, and read a refusal. Its environment does not hold Voisin."""

import asyncio
import sys

import httpx
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

FEATURES = ["Gentoo", "Biscoe", "47.5", "15.0", "217", "female", "2008"]


async def infer(client, url, model, cells):
    rows = InferInput("rows", [1, len(cells)], "BYTES")
    rows.set_data_from_numpy(np.array([cells], object), binary_data=False)
    try:
        return await client.infer(url, InferRequest(model, [rows]), model_name=model)
    except httpx.HTTPStatusError as error:
        return str(error)


async def main(url, model):
    client = InferenceRESTClient(RESTConfig(protocol="v2"))
    assert await client.is_model_ready(url, model)
    answer = await infer(client, url, model, FEATURES)
    assert 4000 < answer.outputs[0].as_numpy()[0] < 6000, answer
    assert "send [rows, 7]" in await infer(client, url, model, FEATURES[1:])
    assert "no model 'nobody'" in await infer(client, url, "nobody", FEATURES)
    await client.close()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
