"""TF Serving's REST API on a real export. The expected forms and errors are those of its source and tests at 2.20.0."""

import asyncio
import base64
import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tfner
from tests.helpers import ROOT, travel
from tests.server.running import call
from tfner.client.protocol import URL
from tfner.exporting import sample_texts
from tfner.exporting.verify import check_equal
from tfner.server.batching import Batcher
from tfner.tagging.base import MAX_CHARACTERS

TEXTS = ["7 : Mira visits Oslo .", "", "😀 : we met Tomas today ."]


def test_every_form_of_a_request_gives_the_models_entities(url, tagger):
    expected = [[(e.start, e.end, e.label) for e in entities] for entities in tagger.tag(TEXTS)]
    encoded = [{"b64": base64.b64encode(text.encode()).decode()} for text in TEXTS]
    assert len(expected[0]) == 2
    for body in [
        {"instances": TEXTS},
        {"instances": encoded, "signature_name": ""},
        {"instances": [{"text": text} for text in TEXTS], "signature_name": "serving_default"},
        {"inputs": TEXTS},
        {"inputs": {"text": encoded}},
    ]:
        status, answer = call(f"{url}/labels/stable:predict", body)
        assert (status, list(answer)) == (200, ["predictions" if "instances" in body else "outputs"])
        rows = answer.get("predictions") or [{k: v[i] for k, v in answer["outputs"].items()} for i in range(3)]
        assert [list(zip(r["start"], r["end"], r["label"], strict=True))[: r["count"]] for r in rows] == expected
        assert rows[1] == {
            "count": 0,
            "start": [-1, -1],
            "end": [-1, -1],
            "label": ["", ""],
            "score": [0, 0],
            "unread": 0,
        }


def test_a_text_that_is_too_long_or_not_utf8_is_refused_alone(url):
    body = b'{"instances": ["Mira \xff", {"b64": "/w=="}, "\\udcc3\\udca9 Mira", "%s", "%s"]}' % (
        b"x" * (MAX_CHARACTERS + 1),
        TEXTS[0].encode(),
    )
    assert [row["count"] for row in call(f"{url}:predict", body)[1]["predictions"]] == [-1, -1, -1, -1, 2]


def test_many_callers_of_all_signatures_get_the_models_results(url, tagger):
    texts = [record.text for record in travel(40, seed=3)] + ["", "a\0b 👩\u200d🔬 Mira\0"]
    raw, tokenised = sample_texts.raw_and_tokenised(texts, tagger.word_pattern)
    client, records = tfner.Client(url, retries=0), [*raw, *tokenised]
    with ThreadPoolExecutor(32) as pool:
        redacted = pool.map(lambda text: client.redact([text], style="mask")[0], texts)
        served = list(pool.map(lambda record: next(client.tag_records([record])), records))
    check_equal(list(tagger.tag_records(records)), served)
    assert list(redacted) == tagger.redact(texts, style="mask") != texts


def test_a_length_past_its_row_is_refused_beside_a_wider_row_too():
    def run(name, inputs, is_long):
        """Refuses a row as an export does."""
        assert inputs["tokens"].tolist() == [[b"a", b"", b""], [b"a", b"b", b"c"]]
        return {"count": np.array([0 if 0 <= length <= 3 else -1 for length in inputs["lengths"]])}

    async def merged():
        batcher, version = Batcher(), SimpleNamespace(session=SimpleNamespace(run=run))
        requests = ({"tokens": [row], "lengths": [3]} for row in ([b"a"], [b"a", b"b", b"c"]))
        return await asyncio.gather(*(batcher.run(version, "tokens", inputs) for inputs in requests))

    assert asyncio.run(merged()) == [{"count": [-1]}, {"count": [0]}]


def test_redact_through_the_server_equals_the_model(command, model_dir, url):
    Path("letter.txt").write_text("\n".join(TEXTS) + "\ncard 4111 1111 1111 1111\n")
    local, served = (
        command("redact", source, "--input=letter.txt", "--style=pseudonym")[:2]
        for source in (f"--model_dir={model_dir}", f"--server={url}")
    )
    assert local == served and "[PER 1] visits [LOC 1]" in served[1]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on the PATH")
def test_the_curl_commands_of_the_docs_give_the_models_results(url, tagger):
    page = (ROOT / "docs" / "export.md").read_text(encoding="utf-8").replace(URL, url)
    commands = re.findall(r"(?s)```sh\ncurl (.*?)```", page)
    redacted, tagged = (json.loads(subprocess.check_output(f"curl -s --noproxy '*' {c}", shell=True)) for c in commands)
    assert redacted["outputs"]["text"] == tagger.redact(["Mira visits Oslo."])
    (row,), (entities,) = tagged["predictions"], tagger.tag(["Mira visits Oslo."])
    assert (row["start"], row["label"]) == ([e.start for e in entities], ["PER", "LOC"])
    assert row["score"] == pytest.approx([e.score for e in entities], abs=1e-4)


def test_status_and_metadata(url):
    state = {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    assert call(url) == call(f"{url}/versions/1") == (200, {"model_version_status": [state]})
    _, metadata = call(f"{url}/labels/stable/metadata")
    assert metadata["model_spec"] == {"name": "tfner", "signature_name": "", "version": "1"}
    signatures = metadata["metadata"]["signature_def"]["signature_def"]
    lengths, shape = (
        signatures["tokens"]["inputs"]["lengths"],
        {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False},
    )
    assert (lengths["dtype"], lengths["tensor_shape"]) == ("DT_INT32", shape)
    assert set(signatures["redact"]["outputs"]) == {"count", "text", "unread"}


def tokens(rows, lengths):
    return {"signature_name": "tokens", "inputs": {"tokens": rows, "lengths": lengths}}


@pytest.mark.parametrize(
    ("ending", "body", "status", "message"),
    [
        ("2:predict", {"instances": ["a"]}, 404, "Servable not found for request: Latest(tfner2)"),
        ("/versions/0:predict", {"instances": ["a"]}, 404, "Servable not found for request: Specific(tfner, 0)"),
        ("/labels/beta:predict", {"instances": ["a"]}, 400, "Unrecognized servable version label: beta"),
        ("/versions/2/metadata", None, 404, "Servable not found for request: Specific(tfner, 2)"),
        ("2", None, 404, "Could not find any versions of model tfner2"),
        ("/versions/2", None, 404, "Could not find version 2 of model tfner"),
        (":predict", None, 400, "Malformed request: GET /v1/models/tfner:predict"),
        ("", {}, 400, "Malformed request: POST /v1/models/tfner"),
        (":predict", b"", 400, "JSON Parse error"),
        (":predict", b"[" * 9999, 400, "JSON Parse error"),
        (":predict", b"[]", 400, "Is not object"),
        (":predict", {}, 400, "Missing 'inputs' or 'instances' key"),
        (":predict", {"inputs": ["a"], "instances": ["a"]}, 400, "only one of 'inputs' or 'instances'"),
        (":predict", {"instances": "a"}, 400, "Expecting 'instances' to be an list/array"),
        (":predict", {"instances": []}, 400, "No values in 'instances'"),
        (":predict", {"inputs": {"text": []}}, 400, "No values in"),
        (":predict", {"instances": ["a"] * 257}, 400, "Task size 257 is larger than maximum input batch size 256"),
        (":predict", {"instances": ["a", 1]}, 400, "is not of expected type: string"),
        (":predict", {"instances": [["a"]]}, 400, "is not of expected type: string"),
        (":predict", {"instances": [{"b64": 1}]}, 400, "base64"),
        (":predict", {"instances": ["\ud83d"]}, 400, "surrogate"),
        (":predict", {"instances": [{"text": "a"}, {"texts": "a"}]}, 400, "keys must be equal to: text"),
        (":predict", {"inputs": {"texts": ["a"]}}, 400, "Missing named input: text in 'inputs' object."),
        (":predict", {"signature_name": [], "inputs": ["a"]}, 400, "'signature_name' key must be a string value."),
        (":predict", {"signature_name": "x", "inputs": ["a"]}, 400, 'name: "x" not found in signature def'),
        (":predict", {"signature_name": "redact", "instances": ["a"]}, 400, "keys must be equal to"),
        (":predict", tokens([["a"], ["a", "b"]], [1, 2]), 400, "lists of one size"),
        (":predict", tokens([["a"]], [1, 1]), 400, "equal 0th-dimension size"),
        (":predict", tokens([["a"]], [2**31]), 400, "is not of expected type: int32"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors(url, ending, body, status, message):
    found, answer = call(url + ending, body)
    assert (found, list(answer)) == (status, ["error"]) and message in answer["error"]


def test_a_model_with_types_of_its_own_refuses_a_request_that_names_others(start):
    status, answer = call(f"{start()}:predict", {"instances": ["Mira"], "types": "city"})
    assert status == 400 and "serve --types" in answer["error"]
