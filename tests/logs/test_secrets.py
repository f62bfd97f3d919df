"""A labelled secret is masked however a program prints it, and what only looks like one is left to be read."""

import json
import pprint
import shlex
import subprocess
import sys
import traceback
from argparse import Namespace

import pytest
import yaml

from stackwatch.logs import mask_secrets

SECRET = "Zq8vT3xLp0Wm5Kd9"


def failed(*command):
    return str(subprocess.CalledProcessError(1, list(command)))


PRINTED = [
    failed("twine", "upload", "--password", SECRET),
    failed("deploy", "--api-token", SECRET),
    failed("deploy", f"--token={SECRET}"),
    failed("docker", "login", "-u", "bot", "-p", SECRET),
    failed("mysql", "-uroot", f"-p{SECRET}"),
    failed("curl", "-u", f"bot:{SECRET}"),
    failed("curl", "-H", f"Authorization: Basic {SECRET}"),
    shlex.join(["deploy", "--password", f"two words {SECRET}"]),
    f"Connection(password={SECRET.encode()!r})",
    f"Connection(password={f'a;b {SECRET}'!r})",
    repr({b"authorization": f"Basic {SECRET}".encode()}),
    repr([("Authorization", f"Basic {SECRET}")]),
    repr([(b"x-api-key", SECRET.encode())]),
    repr([("Cookie", f"session={SECRET}")]),
    json.dumps({"password": f"two words {SECRET}"}),
    json.dumps({"clientSecret": SECRET}, separators=(",", ":")),
    f"get(url, auth={('bot', SECRET)!r})",
    f"HTTPBasicAuth('bot', '{SECRET}')",
    f"os.environ['API_TOKEN'] = '{SECRET}'",
    f"postgres://app:{SECRET}/a@db:5432/app",
    f"postgres://app:a/{SECRET}@db:5432/app",
    f"Server=db;Uid=app;Pwd={SECRET};",
    f"SECRET_KEY_BASE={SECRET}",
    f"+ export OPENAI_KEY={SECRET}",
    f'declare -x GH_PAT="{SECRET}"',
    f"PGPASSWORD=$'{SECRET}' psql",
    f"<password>{SECRET}</password>",
    f"mysql -h db -u root -p{SECRET} shop",
    f"sshpass -p {SECRET} ssh till",
    f"remote_ghp_{SECRET}abcd",
    f"connect password=a({SECRET * 20}",
    f"{{Host:db Password:{SECRET} Port:5432}}",
    f"+ aws configure set aws_secret_access_key {SECRET}",
    f"INFO:root:Using token: {SECRET}",
    f"> Authorization: Bearer {SECRET}",
    f"< Set-Cookie: sid={SECRET}; Path=/",
    repr([("password", SECRET)]),
]


@pytest.mark.parametrize("wrap", [str, repr, json.dumps, lambda text: json.dumps(json.dumps(text))])
def test_a_labelled_secret_is_masked_at_any_depth_of_quoting(wrap):
    assert [text for text in map(wrap, PRINTED) if SECRET in mask_secrets(text)] == []


def in_a_shell(script, password):
    words = ["bash", "-c", f"curl() {{ :; }}; {script}", "bash", password]
    return subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env={}).stdout


def with_locals(password):
    return "".join(traceback.StackSummary.extract([(sys._getframe(), 1)], capture_locals=True).format())


@pytest.mark.parametrize(
    "password", ["batterystaple", "p@ss.staple&T3x$~", "$staple9", "a staple b", "it'sstaple"]
)
def test_a_password_of_any_characters_is_masked_as_real_tools_print_it(password):
    variables = [{"name": "DB_PASSWORD", "value": password}]
    printed = [
        repr({"password": password}),
        repr(Namespace(api_key=password)),
        f"{password = }",
        with_locals(password),
        pprint.pformat({"db": {"password": f"{password} " * 20}}),
        pprint.pformat(["x" * 80, "--password", password]),
        failed("deploy", f"--password={password}"),
        json.dumps({"accessToken": [password]}, indent=2),
        json.dumps(variables, indent=2),
        yaml.safe_dump(variables),
        yaml.safe_dump({"db": {"password": password}}),
        repr(yaml.safe_dump({"db": {"password": password}})),
        f"password: |-\n  {password}\n  {password}\nuser: app",
        f"[pypi]\npassword = {password}",
        in_a_shell(
            'set -x; export NPM_TOKEN=$1; curl -H "X-Api-Key: $1" -e "PASSWORD=$1"; set +x; env; export -p',
            password,
        ),
    ]
    assert all("staple" in text for text in printed)
    assert [masked for masked in map(mask_secrets, printed) if "staple" in masked] == []


@pytest.mark.parametrize(
    "text",
    [
        "SyntaxError: Unexpected token: 'else'",
        "assert {'token': 'hello'} == {'token': 'world'}",
        "Tokenizer(pad_token='[PAD]', eos_token='</s>', max_token=4096)",
        "forward_pass=True took forward_pass: 0.123s",
        "ValidationError: {'password': ['This field is required.']}",
        "password: too short",
        "./ci/test.sh: line 3: GITHUB_TOKEN: unbound variable",
        "Missing secret: DEPLOY_KEY",
        "could not get credentials: NoCredentialsError",
        'FATAL: password authentication failed for user "app"',
        "error: --password option takes a value",
        "FAILED tests/test_login.py::test_password: assert400",
        "    password: str = Field(min_length=8)",
        "    api_key = os.environ['API_KEY']",
        "connect(password=password, token=self.token)",
        "-H 'Authorization: Bearer $TOKEN'",
        "KeyError: 'password'",
        "assert ['token', 'username'] == ['username']",
        "unexpected token: identifier",
        "connect(password=None, timeout=30)",
        "PWD=/home/runner/work/shop",
        "{'PWD': '/home/runner/work/shop'}",
        "sorted(rows, key=price) with primary_key=order_id",
        "mkdir -p build/out && mysql -P3306",
        "http://registry:4873/@acme/till",
        "password='${DB_PASSWORD}'",
        failed("deploy", "--no-token", "--verbose"),
    ],
)
def test_what_is_no_secret_stays(text):
    assert mask_secrets(text) == text


def test_the_words_around_a_secret_stay():
    assert (
        mask_secrets(f"user=app&password={SECRET}&retry=1 was refused")
        == "user=app&password=***&retry=1 was refused"
    )
    assert mask_secrets(f"db:\n  password: {SECRET}\n  port: 1") == "db:\n  password: ***\n  port: 1"
    assert mask_secrets(failed("twine", "--password", SECRET, "dist")) == failed(
        "twine", "--password", "***", "dist"
    )


@pytest.mark.parametrize(
    ("form", "key"),
    [
        ("+ export SECRET_KEY={}", "b3(#s$^d8=%7mw7ogea^4#)k#^-1-zmfo_=&vul(=-4h3u6ut5"),
        ("deploy --token {}", "cz(7qs$*j0*-j@2ha3q4bus%m()-c1gzb0-$e1fj6i!3y%)975"),
        ("{{'password': '{}'}}", ")06373*vcn8u^^om3=u^nseagm6w^dpu%@ok5*62h@_i_*#ub&"),
        ("deploy --token {}", "(z7qs$*j0*-j@2ha3q4bus%m&c1gzb0=$e1fj6i!3y%975k2x"),
        ("Error: aws_secret_access_key = {}", "/zVDb7GMZF/peQYq4JiwioDjVbbamPPem2zfPZPn"),
    ],
)
def test_a_generated_key_is_masked_though_it_begins_as_code_or_a_path_does(form, key):
    assert mask_secrets(form.format(key)) == form.format("***")
