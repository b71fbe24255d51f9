"""A checkout is prepared, works as the user's does, and proves the very commit."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from lane.project import PASS, fail
from workspace.folders import write

from inspan.testing import Act


def test_set_up_and_copies_are_in_each_checkout_never_ship_and_are_repeated_only_for_what_they_read(project, tmp_path):
    project.commit({"deps.txt": "1\n", "lock": "as committed\n"})
    write(project.path, {"env.cache/keys": "TOKEN"})
    setup = f"git describe --always --dirty; cp deps.txt installed; echo churn >> lock; cat installed >> {tmp_path}/log"
    work = """test -e installed -a -e env.cache || exit 1; echo "good $INSPAN_JOB" | tee feature.txt > README
    [ $INSPAN_JOB = build-3 ] && echo 2 > deps.txt; : > .gitignore; git add -A --force"""
    project.play({"review-[12]/*": fail("More.")})
    flags = ("--setup", setup, "--copy", "env.cache", "--builder", project.script("builder", work))
    project.start(
        "Task", *flags, verify="cmp deps.txt installed && grep -r TOKEN env.cache && ! test -e left && touch left"
    )

    assert (tmp_path / "log").read_text().split() == ["1", "1", "2"]
    changed = project.git("diff", "--name-only", "main", "inspan/one")
    assert changed.split() == [".gitignore", "README", "deps.txt", "feature.txt"]


def test_a_red_base_is_told_to_the_builder_and_a_script_that_the_task_asks_for_is_no_refusal(project):
    project.play({"build*": Act(edits={"check.sh": "true"})})
    report = project.start("Write check.sh", verify="sh check.sh")["value"]
    assert (
        not report["trial"]["passed"] and "On the base, `sh check.sh` exited with" in project.worker.launches[0].prompt
    )


def test_a_base_that_is_red_for_want_of_an_ignored_file_is_refused_with_its_name(project):
    project.commit({"shop/__init__.py": "from shop._version import *\n", ".gitignore": "_version.py\n"})
    write(project.path, {"shop/_version.py": ""})
    assert "--copy shop/_version.py" in project.start("Task", verify="python -Bc 'import shop'", code=64)


def test_what_verify_rewrites_is_what_ships_or_the_commit_fails(project):
    fixer = "sed -i s/bad/good/ feature.txt; grep -q good feature.txt"
    project.play({"build*": Act(edits={"feature.txt": "bad"})})
    project.start("Task", verify=fixer)
    assert project.git("show", "inspan/one:feature.txt") == "good"
    assert "+good" in (project.worker.launches[1].folder / "in/change.diff").read_text()

    project.commit_on("feature", {"feature.txt": "bad"})
    blocker = project.adopt("feature", id="two", verify=fixer, code=1)["blocker"]
    assert "passed only on files that it had rewritten (feature.txt)" in blocker["message"]


FINDER = """import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {file!r}) if name == "shop" else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("whence", ["the user's checkout", pytest.param("a clone", marks=pytest.mark.full)])
def test_python_imports_the_lanes_code_however_the_users_is_installed(project, tmp_path, whence):
    project.commit({"src/shop/__init__.py": "PRICE = 1\n"})
    if (home := tmp_path / "clone" if whence == "a clone" else project.path) != project.path:
        project.git("clone", project.path, home)
    source, origin = home / "src", json.dumps({"url": home.as_uri(), "dir_info": {}})
    installs = {
        "path": {"shop.pth": str(source)},
        "hook": {
            "a.pth": "import __editable___x",
            "__editable___x.py": FINDER.format(file=f"{source}/shop/__init__.py"),
        },
        "copy": {"shop/__init__.py": "PRICE = 1", "shop-1.dist-info/direct_url.json": origin},
        "variable": {},
    }
    for name, files in installs.items():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.path / f"{name}.cache"], check=True)
        write(next(project.path.glob(f"{name}.cache/lib/*/site-packages")), files)
    look = '-c "import shop; print(shop.PRICE)"'
    pythons = [f"{project.path}/{name}.cache/bin/python {look}" for name in installs]
    pythons[-1] = f"PYTHONPATH=$SOURCES {pythons[-1]}" if home == project.path else pythons[0]
    pythons[0] = f"PYTHONPATH=tests {pythons[0]}"
    project.cli.env["SOURCES"] = str(source)
    work = f"""echo PRICE = 22 > src/shop/__init__.py; export PYTHONDONTWRITEBYTECODE=1
    . "$(grep -o '/[^`]*env.sh' "$INSPAN_PROMPT_FILE")"; {pythons[1]}"""
    report = project.start("Task", "--builder", project.script("builder", work), verify="; ".join(pythons))["value"]

    [revision] = report["revisions"]
    assert (report["trial"]["output"].split(), revision["verify"]["output"].split()) == (["1"] * 4, ["22"] * 4)
    assert revision["summary"] == "22"
    assert "any change would pass" in project.start(
        "Task", id="two", verify=pythons[1].replace(" -c", " -I -c"), code=64
    )


def test_a_build_folder_that_the_user_shares_between_checkouts_is_not_used(project, tmp_path):
    project.cli.env |= {
        "CARGO_TARGET_DIR": str(tmp_path / "shared"),
        "UV_PROJECT_ENVIRONMENT": str(tmp_path / "shared"),
    }
    status = project.start(
        "Task", "--max-launches", "0", verify="echo $CARGO_TARGET_DIR $UV_PROJECT_ENVIRONMENT", code=2
    )
    places = map(Path, status["value"]["trial"]["output"].split())
    assert [place.is_relative_to(project.cli.home) for place in places] == [True, True]


def test_a_link_to_the_users_own_packages_is_refused(project):
    project.commit({"packages/cart/index.js": ""})
    (project.path / "node_modules/@shop").mkdir(parents=True)
    (project.path / "node_modules/@shop/cart").symlink_to("../../packages/cart")
    refusal = project.start("Task", "--setup", f"ln -s {project.path}/node_modules .", code=64)
    assert "node_modules/@shop/cart leads to the code in" in refusal


def test_a_checkout_is_whole_and_true_whatever_the_users_clone_is_like(project, tmp_path):
    """Shallow, sparse, with a submodule, a filter whose key is in .git, and a file committed against its rules."""
    library = tmp_path / "library"
    project.git("init", library)
    project.commit({"lib.txt": "library\n"}, cwd=library)
    project.git("config", "--global", "protocol.file.allow", "always")
    project.git("submodule", "add", library, "vendor")
    project.commit({"far/away.txt": "far\n", "vault": "frperg\n", "run.bat": "a\r\nb\r\n"})
    project.commit({".gitattributes": "vault filter=crypt\n*.bat text eol=lf\n"})
    clone = tmp_path / "clone"
    project.git("clone", "--depth=1", "--recurse-submodules", project.path.as_uri(), clone)
    write(clone / ".git", {"git-crypt/key": "n-za-m"})
    crypt = 'tr a-z "$(cat "$(git rev-parse --git-dir)/git-crypt/key")"'
    settings = {"filter.crypt.clean": crypt, "filter.crypt.smudge": crypt, "filter.crypt.required": "true"}
    for name, value in (settings | {"submodule.recurse": "true", "core.fileMode": "false"}).items():
        project.git("config", name, value, cwd=clone)
    (clone / "vault").unlink()
    project.git("checkout", "vault", cwd=clone)
    project.git("sparse-checkout", "set", "nothing", cwd=clone)

    look = "cat vendor/lib.txt far/away.txt vault"
    work = f"""{look}; echo more >> vault; git diff --name-only vault
    echo near > far/away.txt; chmod +x README; touch run.bat"""
    report = project.start("Task", "--repo", clone, "--builder", project.script("builder", work), verify=look)["value"]
    [revision] = report["revisions"]
    assert revision["summary"].split() == ["library", "far", "secret", "vault"]
    assert revision["verify"]["output"].split() == ["library", "near", "secret", "more"]
    assert project.git("diff", "--name-only", "main", "inspan/one", cwd=clone).split() == [
        "README",
        "far/away.txt",
        "vault",
    ]
    assert project.git("cat-file", "blob", "inspan/one:vault", cwd=clone).split() == ["frperg", "zber"]


def test_a_conflict_that_rerere_remembers_is_still_a_conflict(project):
    for name in ("rerere.enabled", "rerere.autoupdate"):
        project.git("config", name, "true")
    project.start("Task", "--repairs", "0")
    base = project.commit({"feature.txt": "other\n"})
    subprocess.run(["git", "merge", "inspan/one"], cwd=project.path, env=project.cli.env, capture_output=True)
    project.commit({"feature.txt": "good, as remembered\n"})
    project.git("reset", "--hard", base)
    assert project.allow("--until", "merge", code=3)["blocker"]["kind"] == "conflict"


def test_amend_judges_the_same_work_in_a_new_way(project, scripted_worker):
    project.play({"review*": fail("I cannot read.")})
    project.start("Task", "--rounds", "1", "--until", "merge", verify="grep -q good typo.txt", code=1)
    assert "verify cannot start" in project.amend("--verify", "bin/absent", "--detach", code=64)
    project.amend("--setup", "echo feature.txt > name", "--verify", "grep -q good $(cat name)", code=1)
    other = scripted_worker({"*": PASS})
    report = project.amend("--reviewer", other.name)["value"]

    assert (project.worker.launched, other.launched) == ([*["build-1"] * 3, "review-1/1"], ["review-1/1"])
    assert (report["merged"], project.files("main")) == (project.tip(), [".gitignore", "README", "feature.txt"])
    assert "is merged" in project.amend("--verify", "true", code=64)
    assert "say what to change" in project.amend(code=64)
    project.cli("lane", "amend", "one", "--verify", "true", env={"INSPAN_LAUNCH": "1"}, code=64)


def test_a_new_verify_never_goes_back_to_a_head_that_was_replaced(project):
    project.commit_on("feature", {"feature.txt": "plain\n"})
    head = project.adopt("feature", "--fix")["value"]["head"]
    assert project.amend("--verify", "test -e feature.txt")["value"]["head"] == head
    assert project.worker.launched == ["build-1", "review-2/1"]
