"""Forks, the ways to spell a remote, and branch names that were used before."""

import pytest

from inspan.testing import Act

pytestmark = pytest.mark.full


def program(project, name, text):
    path = project.path.parent / "bin" / name
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def fork(project, github, tmp_path):
    """The bare repository of `origin`, which is now a fork that has fallen behind `upstream`."""
    bare, url = tmp_path / "fork.git", "https://github.com/me/shop"
    project.git("clone", "--bare", ".", bare)
    project.push("main", {"newer.txt": "only upstream"})
    project.git("reset", "--hard", project.first)
    project.git("remote", "rename", "origin", "upstream")
    project.git("remote", "add", "origin", url)
    project.git("config", f"url.{bare}.insteadOf", url)
    github.forks["me"] = bare
    return bare


def test_a_fork_builds_on_upstream_and_asks_it_to_merge(project, github, fork):
    issue, newer = github.add_issue("Task"), github.git("rev-parse", "main")
    project.git("push", "upstream", "main:refs/pull/2/head")
    github.add_pull("inspan/one", owner="stranger")
    report = project.start("--issue", issue, "--until", "pr", verify="test -e newer.txt")["value"]
    pull = github.pulls[report["pr"]["number"]]
    assert (pull.owner, pull.head, report["revisions"][0]["since"]) == ("me", report["head"], newer)
    assert github.git("branch", "--format=%(refname:short)") == "main"

    project.git("config", "remote.origin.gh-resolved", "base")  # Too late for this lane.
    assert project.allow("--until", "merge")["value"]["merged"] == github.git("rev-parse", "main")
    assert project.git("rev-parse", "main", cwd=fork) == project.first


@pytest.mark.parametrize("layout", ["GH_REPO", "pushDefault", "set-default", "private copy"])
def test_which_repository_has_the_base(project, github, fork, layout):
    if layout == "GH_REPO":
        project.git("remote", "remove", "upstream")
        project.cli.env["GH_REPO"] = "acme/shop"
    elif layout == "pushDefault":
        project.git("remote", "rename", "origin", "mine")
        project.git("remote", "rename", "upstream", "origin")
        project.git("config", "remote.pushDefault", "mine")
    elif layout == "set-default":
        project.git("config", "remote.origin.gh-resolved", "base")
    else:
        del github.forks["me"]
    github.git("branch", "only-upstream", "main")
    start = ("Task", "--github", "--base", "only-upstream", "--max-launches", 0)
    if layout in ("GH_REPO", "pushDefault"):
        assert project.start(*start, code=2)["value"]["base"] == "only-upstream"
    else:
        assert "origin has no branch 'only-upstream'" in project.start(*start, code=64)


def test_a_fork_that_a_lane_cannot_use_is_refused_before_any_launch(project, github, fork):
    project.git("remote", "set-url", "--push", "origin", "git@github.com:other/shop")
    assert "git config remote.pushDefault" in project.start("Task", "--until", "pr", code=64)
    project.git("config", "--unset", "remote.origin.pushurl")
    project.git("remote", "set-url", "upstream", "https://github.com/me/first")
    assert "gh repo set-default github.com/me/shop" in project.start("Task", "--until", "pr", code=64)


@pytest.mark.parametrize(
    "url",
    [
        "org-1@github.com:acme/shop.git",
        "short:acme/shop",
        "git@work:acme/shop.git",
        "ssh://git@ssh.github.com:443/acme/shop/",
        "https://x-access-token:SECRET@github.com/acme/shop.git",
    ],
)
def test_a_remote_is_understood_however_it_is_spelled_and_its_token_is_not_passed_on(project, github, tmp_path, url):
    project.git("remote", "set-url", "origin", url)
    project.git("config", "url.git@github.com:.insteadOf", "short:")
    project.git("config", "--add", f"url.{github.bare}.insteadOf", url.rstrip("/") if "SECRET" in url else "unused:")
    aliases = 'case "$*" in "-G work") echo "hostname github.com";; -G*) echo "hostname $2";;'
    program(project, "ssh", f"{aliases} *) exec git upload-pack {github.bare};; esac")
    gh, log = (tmp_path / "bin/gh").resolve(), tmp_path / "calls"
    program(project, "gh", f'{{ echo "$*"; env; }} >> {log}; exec {gh} "$@"')
    program(project, "git", f'echo "$*" >> {log}; exec /usr/bin/git "$@"')
    done = project.cli(*project.command("start", "--issue", github.add_issue("Task"), "--max-launches", 0), code=2)
    assert "--repo=github.com/acme/shop\n" in log.read_text()
    assert "SECRET" not in log.read_text() + done.out + done.err


def test_a_branch_name_that_an_ended_pull_request_left_behind_is_used_again(project, github):
    left = {}
    for name in ("inspan/one", "feature"):
        left[name] = project.push(name, {f"{name}.txt": "earlier work"})
        github.land(github.add_pull(name), "SQUASH")
        project.git("branch", "-D", name)

    project.play({"build*": Act(edits={"feature.txt": "good"})})
    assert project.start("Task", "--until", "pr")["value"]["pr"]["branch"] == "inspan/one-2"
    assert project.allow("--until", "merge")["value"]["merged"] == github.pulls[3].merged

    assert "pull request #2 is merged" in project.adopt("feature", "--github", id="two", code=64)
    commit = project.commit_on("feature", {"other.txt": "new work"})
    project.adopt("feature", "--until", "pr", id="two", verify="true")
    assert (github.pulls[4].branch, github.pulls[4].head) == ("feature-2", commit)
    assert {name: github.git("rev-parse", name) for name in left} == left
