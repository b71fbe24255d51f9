import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from memory.helpers import paths, propose, save_session, tree, write
from released import assert_pinned
from support import wait_until

from inspan import BadCall
from inspan.memory import Store

NOTES = {
    "db/port.md": "---\ntags: [infra]\n---\n\n# Ports\n\nIntro.\n\n## Staging\n\nStaging listens on 5433.\n",
    "zh.md": "# 部署\n\n数据库连接池的大小必须是二十。\n",
    "ja.md": "# メモ\n\nデプロイの前に猫のテストを実行します。\n",
    "ko.md": "# 메모\n\n데이터베이스를 다시 시작하세요.\n",
    "fr.md": "# Réunion\n\nLe café de Łódź est fermé. Straße.\n",
    "code.md": "# Client\n\nSet `max_retry_count` in HttpUploadClient.\n",
    "loose.md": "# Loose\n\nCount each retry, up to the max.\n",
}
reusing_the_store = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])


def test_a_hit_gives_its_heading_and_lines(cli, store):
    write(store.path, NOTES)
    assert_pinned("memory-search", reply := cli("memory", "search", "listening", "-k", 3, "--json").json)
    [hit] = reply["hits"]
    assert hit.pop("score") > 0
    text = "## Staging\n\nStaging listens on 5433."
    assert hit == {"path": "db/port.md", "heading": "Staging", "line_start": 9, "line_end": 11, "text": text}


@pytest.mark.parametrize(
    ("query", "path"),
    [
        ("连接池", "zh.md"),
        ("池", "zh.md"),
        ("テスト", "ja.md"),
        ("ﾃｽﾄ", "ja.md"),
        ("猫はどこ", "ja.md"),
        ("데이터베이스", "ko.md"),
        ("cafe", "fr.md"),
        ("RE\u0301UNION", "fr.md"),
        ("lodz", "fr.md"),
        ("strasse", "fr.md"),
        ("max_retry_count", "code.md"),
        ("upload", "code.md"),
        ("httpuploadclient", "code.md"),
        ("infra", "db/port.md"),
        ('"5433 AND (NOT* ^col:', "db/port.md"),
    ],
)
def test_scripts_accents_and_names_are_found(store, query, path):
    write(store.path, NOTES)
    assert store.search(query)[0].path == path


def test_a_query_may_look_like_a_flag(cli, store):
    write(store.path, {"git.md": "Never push with --force."})
    assert "git.md:1-1" in cli("memory", "search", "--force").out


@reusing_the_store
@given(st.text(st.characters(codec=None)))
def test_any_text_is_a_query(store, query):
    write(store.path, {"a.md": "A zebra."})
    assert paths(store.search(f"{query} zebra")) == paths(store.duplicates(f"{query} zebra a zebra")) == ["a.md"]


@reusing_the_store
@given(
    st.lists(st.sampled_from(["", "# T", "## zebra", "```", "---", "a: b", "zebra\u2028x", "\x0c", "zebra " * 120])),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_the_cited_lines_hold_the_text(store, lines, newline, mark):
    lines = [*lines, "last zebra"]
    write(store.path, {"a.md": mark + newline.join(lines)})
    hits = store.search("zebra", 100)
    assert any("last zebra" in hit.text for hit in hits)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert all(hit.text == "\n".join(lines[hit.line_start - 1 : hit.line_end]) for hit in hits)


def test_a_comment_in_code_is_not_a_heading(store):
    write(store.path, {"a.md": "Build\n=====\n\n```sh\n# clean first\nmake zebra\n```\n"})
    assert store.search("zebra")[0].heading == "Build"


def test_one_long_note_does_not_crowd_out_the_rest(store):
    write(store.path, {"long.md": "## zebra\n\nzebra zebra\n\n" * 9, "short.md": "A zebra, and many other words."})
    assert paths(store.search("zebra", 3)) == ["long.md", "short.md", "long.md"]


def test_the_index_follows_edits_even_of_the_same_size_and_time(store):
    write(store.path, {"a.md": "alpha", "b.md": "beta"})
    before = (store.path / "a.md").stat()
    wait_until(lambda: time.time() > before.st_ctime + 0.1, "the file to be old enough to trust")
    assert store.search("alpha")
    write(store.path, {"a.md": "gamma"})
    os.utime(store.path / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    (store.path / "b.md").rename(store.path / "c.md")
    assert [paths(store.search(word)) for word in ("alpha", "gamma", "beta")] == [[], ["a.md"], ["c.md"]]


def test_reading_leaves_no_litter_and_the_index_can_go(cli, store):
    write(store.path, NOTES)
    propose(store, "waiting")
    before, hits = tree(cli.cwd), store.search("staging")
    store.context("staging"), store.check(), store.brief(), store.session_index()
    assert tree(cli.cwd) == before
    [index] = cli.home.glob("cache/memory/*/*.db")
    index.write_bytes(b"not a database" * 1000)
    assert (store.search("staging"), store.warnings) == (hits, [])
    shutil.rmtree(cli.home / "cache")
    assert (store.search("staging"), store.inbox.keys()) == (hits, ["waiting"])


def test_search_works_where_no_index_can_be_written(cli, store):
    write(store.path, NOTES)
    write(cli.home, {"cache": "a file in the way"})
    assert paths(store.search("5433")) == ["db/port.md"]
    assert "cannot be written" in store.warnings[0]


def test_many_first_searches_at_once(store):
    write(store.path, {f"{n}.md": f"zebra {n}" for n in range(50)})
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: len(store.search("zebra", 100)), range(6))) == {50}


def test_a_bad_note_is_a_warning_about_that_note(cli, store):
    bomb = "k: &a0 [x]\n" + "".join(f"k{n}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    write(store.path, {"bad.md": "---\ntitle: [oops\n---\nzebra", "flat.md": "---\nTitle: a: b\n---\nzebra"})
    write(store.path, {"latin.md": b"zebra caf\xe9", "bomb.md": f"---\n{bomb}---\nzebra", "big.md": "zebra " * 10**6})
    write(store.path, {"open.md": "---\ntitle: x\n\nText."})
    os.mkfifo(store.path / "pipe.md")
    done = cli("memory", "search", "zebra", "--json")
    assert {hit["path"] for hit in done.json["hits"]} == {"bad.md", "flat.md", "latin.md", "bomb.md"}
    assert [line.split(": ")[2] for line in done.err.splitlines()] == [
        "bad.md",
        "big.md",
        "bomb.md",
        "latin.md",
        "open.md",
    ]


def test_an_iwe_store_opens_as_it_is(cli):
    files = ["notes/a.md", "notes/MEMORY.md", "notes/drafts/b.md", "notes/c.tmp.md", "notes/keep.tmp.md", "README.md"]
    write(cli.cwd, dict.fromkeys([*files, "notes/.hidden/d.md", "src/e.py"], "zebra"))
    write(cli.cwd, {".iwe/config.toml": '[library]\npath = "notes"\n', ".gitignore": "drafts/\n*.tmp.md\n"})
    write(cli.cwd, {"notes/.gitignore": "!keep.tmp.md\n"})
    (cli.cwd / "notes/outside.md").symlink_to("../README.md")
    hits = cli("memory", "search", "zebra", "--json", cwd=cli.cwd / "src").json["hits"]
    assert {hit["path"] for hit in hits} == {"a.md", "keep.tmp.md"}
    write(cli.cwd, {"notes/.gitignore": "a.md\n"})
    assert Store(cli.cwd).search("zebra") == []


def test_an_obsidian_vault_opens_as_it_is(tmp_path):
    vault = tmp_path / "vault"
    write(vault, dict.fromkeys(["Archive/a.md", ".trash/b.md", "x/c draft.md"], "zebra"))
    write(vault, {"🦓.md": "---\naliases:\n  - zebra\n  -\ntags:\n---\nStripes."})
    write(vault, {".obsidian/app.json": '{"userIgnoreFilters": ["Archive/", "/draft\\\\.md$/"]}'})
    store = Store(vault)
    assert (paths(store.search("zebra")), store.warnings) == (["🦓.md"], [])


def test_an_empty_git_folder_is_not_the_top_of_a_project(cli, store, home):
    write(store.path, {"a.md": "zebra"})
    save_session(home, cli.cwd, "s", "Hello")
    write(cli.cwd, {".git/HEAD": "ref: refs/heads/main\n"})
    (below := cli.cwd / "sub/.git").mkdir(parents=True)
    assert "a.md:1-1" in cli("memory", "search", "zebra", cwd=below.parent).out
    assert "Hello" in cli("memory", "sessions", cwd=below.parent).out
    write(below, {"HEAD": "ref: refs/heads/main\n"})
    assert cli("memory", "search", "zebra", cwd=below.parent).out == ""


def test_bad_calls_name_the_remedy(cli, store):
    assert "inspan memory init" in cli("memory", "--store", "nowhere", "search", "x", code=64).err
    with pytest.raises(BadCall, match="from 1 to"):
        store.search("x", 0)


def test_a_search_imports_nothing_heavy(cli, store):
    write(store.path, NOTES)
    imports = cli("memory", "search", "staging", under=[sys.executable, "-X", "importtime"]).err
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()}
    assert "sqlite3" in loaded
    assert not loaded & {"asyncio", "pydantic", "rich", "ruamel", "markdown_it", "jsonschema", "numpy", "psutil"}


FACT = """# Uploads time out behind the proxy

The office proxy closes idle connections after sixty seconds, so large uploads fail unless keepalive is enabled."""


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (FACT, "likely duplicate"),
        (FACT.upper().partition("\n")[2], "likely duplicate"),
        (FACT.replace("closes", "drops").replace("large", "big").replace("fail", "break"), "likely duplicate"),
        (FACT.replace("enabled", "not enabled"), "likely duplicate"),
        ("# The proxy needs a login\n\nSet the office proxy's user name before you install packages.", "related"),
    ],
)
def test_duplicates_are_labelled(store, text, label):
    write(store.path, NOTES | {"proxy.md": FACT})
    best = store.duplicates(text)[0]
    assert (best.path, best.label) == ("proxy.md", label)


def test_a_copy_of_one_section_is_a_likely_duplicate(store):
    others = "".join(f"## Part {n}\n\n{' '.join(f'word{n}x{m}' for m in range(30))}\n\n" for n in range(5))
    write(store.path, {"all.md": f"# Handbook\n\n{others}#{FACT}"})
    [match] = store.duplicates(FACT)
    assert (match.label, match.heading) == ("likely duplicate", "Uploads time out behind the proxy")


@pytest.mark.full
def test_semantic_search_finds_a_note_with_none_of_the_words(store):
    write(store.path, NOTES | {"car.md": "# Parking\n\nLeave your car in the garage."})
    query, semantic = "where does my automobile go", Store(store.path, semantic=True)
    assert store.search(query) == []
    assert semantic.search(query)[0].path == semantic.duplicates(query)[0].path == "car.md"
    write(store.path, {"car.md": "# Lunch\n\nSoup is served.", "van.md": "# Vans\n\nVehicles stay in the yard."})
    assert semantic.search(query)[0].path == "van.md"


def test_semantic_search_without_the_extra_names_it(cli, store, tmp_path):
    write(tmp_path / "absent", {"numpy.py": "raise ModuleNotFoundError(name='numpy')"})
    path = os.pathsep.join([str(tmp_path / "absent"), cli.env.get("PYTHONPATH", "")])
    assert "inspan[semantic]" in cli("memory", "search", "x", "--semantic", env={"PYTHONPATH": path}, code=64).err
