"""Who may call the server. Other hosts appear only in headers, and every request goes to loopback."""

import base64
from pathlib import Path

import pytest

import tfner
from tests.server.running import TOKEN, call, root

BODY = {"instances": ["Mira"]}


def basic(credentials):
    return f"Basic {base64.b64encode(credentials.encode()).decode()}"


def test_without_a_token_only_loopback_names_and_the_servers_own_page_are_served(start, capitals):
    url = start()
    for headers in [
        {"Host": "rebound.example:8501"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "iframe"},
    ]:
        calls = [(f"{url}:predict", BODY), (url, None), (root(url), None), (f"{root(url)}/predict", {})]
        assert [call(*arguments, **headers)[0] for arguments in calls] == [403] * 4, headers
    assert capitals.batches == []
    for headers in [{"Host": "localhost:9"}, {"Host": "[::1]:9"}, {"Host": "[::1]"}, {"Origin": root(url)}]:
        assert call(f"{url}:predict", BODY, **headers)[0] == 200, headers


def test_with_a_token_every_path_needs_it_and_any_name_will_do(start):
    url = start(TOKEN)
    assert {call(each)[0] for each in (url, root(url), f"{root(url)}/health", f"{root(url)}/other")} == {401}
    for wrong in ["", TOKEN, f"Bearer {TOKEN[:-1]}", "Bearer é", "Basic é", "Basic a", basic(f"{TOKEN}:")]:
        assert call(f"{url}:predict", BODY, Authorization=wrong)[0] == 401, wrong
    for right in [f"Bearer {TOKEN}", basic(f"anyone:{TOKEN}")]:
        assert call(f"{url}:predict", BODY, Authorization=right, Host="ner.example")[0] == 200
        assert call(f"{url}:predict", BODY, Authorization=right, Origin="https://other.example")[0] == 403


def test_the_client_sends_the_token(start, command, monkeypatch):
    url = start(TOKEN)
    Path("texts.txt").write_text("to Oslo\n")
    monkeypatch.delenv("TFNER_TOKEN", raising=False)
    for name in ("tag", "redact"):
        status, _, error = command(name, f"--server={url}", "--input=texts.txt")
        assert (status, "401" in error, "Set TFNER_TOKEN" in error) == (1, True, True)
    monkeypatch.setenv("TFNER_TOKEN", TOKEN)
    assert '"text": "Oslo"' in command("tag", f"--server={url}", "--input=texts.txt")[1]
    assert tfner.Client(url, token=TOKEN).tag(["to Oslo"])[0][0].text == "Oslo"
    with pytest.raises(tfner.ServerError, match="401"):  # A client never reads the environment, nor another's token.
        tfner.Client(url).tag(["to Oslo"])
    with pytest.raises(tfner.UserError, match="no space") as refusal:
        tfner.Client(url, token=f"{TOKEN}\n")
    assert TOKEN not in str(refusal.value)
