"""The masker. Each way out of a run has its own test, beside that of its command."""

import json
import shlex

import pytest

from inspan._secrets import masked, masked_json
from inspan.core.model.text import clip

RANDOM = "Zq8vN3xK" * 4 + "Zq8v"
TOKEN = f"ghp_{RANDOM}"
KEY_LINE = "Zq8vN3xK" * 8
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))

SECRETS = [
    ("DB_PASSWORD={} next", "Xk9;mQ2vLp7zz"),
    ("export DB_PASS={}", "a&b,c(d<e1"),
    ("DB_PASSWORD={}", "$uper$3cret"),
    ("Server=db;Password={};Timeout=30", "hunter"),
    ("POSTGRES_PASSWORD: {}\nnext", "supersecret"),
    ("  password: {}\r\n", "supersecret"),
    ("password = {}", "hunter22"),
    ("password: str = '{}'", "correct horse battery"),
    ("env['API_TOKEN'] = '{}'", "abcdefghijkl"),
    ('{{"password": "{}", "n": 1}}', 'pa\\"ss word'),
    ('"{{\\"api_key\\": \\"{}\\"}}"', RANDOM),
    ("postgres://u:{}@host", "S3c/ret"),
    ("redis://:{}@host/0", "p@ss#1"),
    ("https://{}@github.com/a/b", "TOKEN"),
    ("https://{}:@github.com/a/b", "0123abcd" * 5),
    ("https://a.blob.test/b?sv=1&sig={}&sp=r", RANDOM),
    ("-{}\n+gone", TOKEN),
    ("_{}_", TOKEN.replace("ghp", "npm")),
    ("a%3D{}", TOKEN),
    ("a\\t{}", TOKEN),
    ("{}\nnext", f"{BEGIN}\n{KEY_LINE}\nZq8v==\n{END}"),
    ('"{}"', f"{BEGIN}\\n{KEY_LINE}\\n{KEY_LINE}"),
    ("  1\t{}", f"{BEGIN}\n  2\t{KEY_LINE}\n  3\tZq8v==\n  4\t{END}"),
    ("\\n{}\\n", KEY_LINE),
    ("<username>ada</username><password>{}</password>", "correct horse"),
    ('<wsse:Password Type="text">\r\n  {}\r\n</wsse:Password>', "hunter22"),
    ("<apiKey><![CDATA[{}]]></apiKey>", RANDOM),
    ('<add key="ClearTextPassword" value="{}" />', "hunter22"),
    ('<entry key="db.password">{}</entry>', "hunter22"),
    ("<name>fs.s3a.secret.key</name>\n<value>{}</value>", RANDOM),
    ('<Resource username="a" password="{}"/>', "hunter22"),
    ("- name: DB_PASSWORD\n  value: {}\n", "hunter22"),
    ('{{"name": "API_TOKEN", "value": "{}"}}', RANDOM),
    ("machine api.test login ada password {}", "hunter"),
    ("machine api.test\r\n\tpassword {}\r\n\tlogin ada", "hunter"),
    ('default login ada password "{}"\n', "correct horse"),
    ("> Cookie: theme=dark; sessionid={}; lang=en", RANDOM),
    ("set-cookie: connect.sid={}; Path=/api/v1/things; HttpOnly", "s%3AZq8v.N3xK%2Bz"),
    ('{{"Cookie": "id={}"}}', RANDOM),
    ("curl -s -b 'sid={}' https://a.test", RANDOM),
    ("a.test\tFALSE\t/\tTRUE\t0\tsid\t{}\n", RANDOM),
    ("mysql -u root -p{} shop", "hunter22"),
    ("docker login -u ada -p {} a.test", "hunter22"),
]
ORDINARY = [
    "max_token=4096, MAX_TOKEN=10000000; tokens: 12",
    'connect(user, password=password, token=self.token2); token = next_token\ntoken = "identifier"',
    "password: Optional[str] = None\nsecret = os.environ['APP_SECRET']\nif password == other1: pass",
    "GH_TOKEN: ${{ secrets.GH_TOKEN }}\nid-token: write\nPASSWORD=$(cat file)\nTOKEN=<your token>",
    "Fix the password: users could not log in. The secret: nothing else changed.",
    '{"password": null, "token": 12345678901, "key": "db/ports"}',
    "http://localhost:3000/@vite/client ssh://git@github.com/a/b https://alice@bitbucket.org/a",
    "postgres://app:${DB_PASSWORD}@db/app",
    f"commit {'0123abcd' * 5} in /srv/task-2024-management-and-planning/123e4567-e89b-12d3-a456-426614174000",
    '<password>${env.DB}</password> <token>word</token> <label name="password">\n</label> <input name="password">',
    "On my machine the password prompt hangs. The machine wide password policy is fine; the default password stays.",
    "Cookie: theme=dark; sid=$SID\nmysql -u root -p shop --port=3306; mkdir -p some/folder",
    "\x1b[31mfailed\x1b[0m",
]


@pytest.mark.parametrize(("frame", "secret"), SECRETS, ids=range(len(SECRETS)))
def test_a_secret_goes_whole_and_nothing_else_does(frame, secret):
    safe = frame.format("[REDACTED]")
    assert masked(frame.format(secret)) == masked(safe) == safe


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert masked(text) == text


def test_json_text_stays_valid():
    texts = [frame.format(secret) for frame, secret in SECRETS] + ORDINARY
    safe = json.loads(masked(json.dumps(texts)))
    assert len(safe) == len(texts)
    assert not [text for text in safe if "hunter22" in text or f"id={RANDOM}" in text]


def test_json_data_is_masked_by_shape_and_by_name():
    data = {"db": [{"password": "hunter", "port": 5432}], TOKEN: f"a\n{TOKEN}"}
    assert masked_json(data) == {"db": [{"password": "[REDACTED]", "port": 5432}], "[REDACTED]": "a\n[REDACTED]"}


def test_colour_hides_no_secret():
    assert masked("DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=hunter") == "DB_PASSWORD=[REDACTED]"


def test_the_values_of_secret_variables_go_and_settings_stay(monkeypatch, tmp_path):
    secret = {"SHOP_TOKEN": "plain-to-look-at", "DB_PW": 'a "b"/c d', "ACME": RANDOM}
    plain = {"PWD": str(tmp_path), "CI_SHA": "0123abcd" * 5, "DESKTOP_SESSION": "cinnamon", "MAX_TOKEN": "10000000"}
    for name, value in (secret | plain | {"DATABASE_URL": "postgres://app:s3cr%21et-1@db/app"}).items():
        monkeypatch.setenv(name, value)
    for spelling in (*secret.values(), r"a \"b\"/c d", "a%20%22b%22%2Fc%20d", "s3cr!et-1"):
        assert masked(f"got {spelling}.") == "got [REDACTED]."
    assert [masked(value) for value in plain.values()] == list(plain.values())


@pytest.mark.parametrize("secret", [TOKEN, f"password={RANDOM}", f"db://u:{RANDOM}@host"])
def test_no_cut_leaves_a_part_of_a_secret(secret):
    for place in range(0, 300, 3):
        text = f"{'. ' * 150:.{place}} {secret} {'. ' * 150:.{300 - place}}"
        assert "Zq8" not in masked(clip(text, 200))


def test_a_notification_is_masked(lab):
    lab.write(f"async def main(run): return {{'said': 'Use {TOKEN}'}}")
    lab.run("--notify", f"cat > {shlex.quote(str(lab.folder / 'notice'))}")
    assert json.loads((lab.folder / "notice").read_text())["value"] == {"said": "Use [REDACTED]"}
