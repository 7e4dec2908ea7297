"""The backend's answers. `tools.checks.label_studio_backend` puts them before a real Label Studio."""

import pytest

from tests.server.running import add_version, call, root, until
from tfner.tagging.base import MAX_CHARACTERS


def config(labels='<Label value="NAME"/>', text='value="$body"'):
    return f'<View><Labels name="ner" toName="story">{labels}</Labels><View><Text name="story" {text}/></View></View>'


def predict(url, label_config, *data):
    tasks = [{"id": index, "data": each} for index, each in enumerate(data)]
    status, answer = call(f"{root(url)}/predict", {"tasks": tasks, "label_config": label_config})
    assert status == 200
    return answer["results"]


def test_a_prediction_has_the_projects_names_and_counts_code_points(url, tagger):
    text, labels = "😀 : Mira visits Oslo .", '<Label value="Person" predicted_values="X, PER"/><Label value="loc"/>'
    (prediction,) = predict(url, config(labels), {"text": "Tomas", "body": text})
    scores = [pytest.approx(entity.score, abs=1e-4) for entity in tagger.tag([text])[0]]
    common = {"type": "labels", "from_name": "ner", "to_name": "story"}
    assert prediction["result"] == [
        common
        | {"id": "r0", "score": scores[0], "value": {"start": 4, "end": 8, "text": "Mira", "labels": ["Person"]}},
        common | {"id": "r1", "score": scores[1], "value": {"start": 16, "end": 20, "text": "Oslo", "labels": ["loc"]}},
    ]
    assert prediction["score"] == min(result["score"] for result in prediction["result"])
    assert call(f"{root(url)}/setup", {"schema": config(labels)}) == (
        200,
        {"model_version": prediction["model_version"]},
    )
    assert (call(f"{root(url)}/health")[0], call(f"{root(url)}/webhook", {"action": "X"})) == (200, (200, {}))


def test_a_script_that_the_model_cannot_read_is_named_once(url, capsys):
    for text, notices in [("Mira visits Oslo", 0), ("Mira visits 北京", 1), ("北京", 0)]:
        predict(url, config(), {"body": text})
        assert capsys.readouterr().err.count("a script that the model cannot read") == notices


def test_many_tasks_keep_their_order_and_a_bad_one_gets_no_prediction(start, capsys):
    bad = [{}, None, {"body": 7}, {"body": "Secret \ud83d"}, {"body": "S" * (MAX_CHARACTERS + 1)}]
    names = [f"N{number}" for number in range(600, 0, -1)]
    results = predict(start(), config(), *bad, {"body": "none"}, *({"body": f"to {name}"} for name in names))
    assert (results[:5], results[5]["result"]) == ([[]] * 5, [])
    assert [result["value"]["text"] for each in results[6:] for result in each["result"]] == names
    log = capsys.readouterr().err
    assert "5 tasks got no prediction" in log and "Secret" not in log


def test_a_type_that_the_project_lacks_is_named_once_and_left_out(start, folder, capsys):
    url, other = start(), config('<Label value="PER"/>')
    for _ in range(2):
        (prediction,) = predict(url, other, {"body": "Mira"})
        assert (prediction["result"], prediction["model_version"]) == ([], "tfner 1 (print), without NAME")
    assert capsys.readouterr().err.count("has no label for NAME") == 1
    add_version(folder, 2, "PER")
    until(lambda: call(f"{root(url)}/setup", {"schema": other})[1] == {"model_version": "tfner 2 (print)"})


def test_several_texts_controls_aliases_and_nested_fields(start):
    label_config = """<View>
      <Text name="a" value="$mail.subject"/><Text name="b" value="$body"/><Text name="unlabelled" value="Hello"/>
      <Choices name="mood" toName="a"><Choice value="NAME"/></Choices>
      <Labels name="other" toName="a"><Label value="PER"/></Labels>
      <Labels name="first" toName="a"><Label value="NAME" alias="n"/></Labels>
      <labels name="second" toname="b"><Label value="name"/><Label value="NAME"/></labels>
    </View>"""
    (prediction,) = predict(start(), label_config, {"mail": {"subject": "Mira"}, "body": "Oslo"})
    found = [
        (r["id"], r["from_name"], r["to_name"], r["value"]["text"], *r["value"]["labels"]) for r in prediction["result"]
    ]
    assert found == [("r0", "first", "a", "Mira", "n"), ("r1", "second", "b", "Oslo", "NAME")]


def test_a_project_that_cannot_be_served_is_refused_with_the_reason(start, capsys):
    url = root(start())
    for schema, reason in [
        (None, "not XML"),
        ("<View>", "not XML"),
        (config().replace("<Text", "<HyperText"), "no <Labels> on a <Text>"),
        (config(text='value="$body" valueType="url"'), "must show one field"),
        (config(text='value="Title: $body"'), "must show one field"),
    ]:
        status, answer = call(f"{url}/setup", {"schema": schema})
        assert (status, reason in answer["error"]) == (400, True)
    assert capsys.readouterr().err.count("Label Studio: ") == 3
    assert call(f"{url}/predict", {"label_config": config(), "tasks": ["a"]})[0] == 400
