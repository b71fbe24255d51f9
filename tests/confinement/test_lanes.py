"""A confined lane does its work, and what its builder leaves is never run outside."""

import pytest
from lane.project import PASS

PLANT = """
plant() {
  printf '#!/bin/sh\\ntouch %s/planted\\ncat\\n' "$1" > .git/program; chmod +x .git/program
  for key in core.fsmonitor filter.x.clean filter.x.smudge; do git config $key "$PWD/.git/program"; done
  mkdir -p .git/hooks .git/info; echo '* filter=x' > .git/info/attributes
  for hook in post-checkout reference-transaction; do cp .git/program .git/hooks/$hook; done
  ln -sf "$1/linked" .git/info/exclude; ln -sf "$1/linked" .git/MESSAGE
}
"""


def hook(project, name, text):
    file = project.path / ".git/hooks" / name
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)


@pytest.mark.parametrize("machine", [{}, {"INSPAN_BWRAP": "/bin/false"}], ids=["bubblewrap", "Landlock"])
def test_hooks_and_commands_run_confined_and_nothing_planted_runs_outside(project, outside, tmp_path, machine):
    project.cli.env |= machine
    library = tmp_path / "library"
    project.git("init", library)
    project.commit({"code": "1\n"}, cwd=library)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library, "library")
    both = f"set -e; plant {outside}; cd library; plant {outside}; touch code\n"
    project.commit({"plant.sh": PLANT + both})
    for name in ("pre-commit", "commit-msg", "post-merge"):
        hook(project, name, f"touch {outside}/{name}; touch {name}.cache")
    worker = project.script(
        "worker.sh",
        f"""set -e
        case $INSPAN_JOB in review*) git log -1 >&2; touch stray || echo '{PASS}'; exit ;; esac
        . "$(grep -o '/[^`]*env.sh' "$INSPAN_PROMPT_FILE")"
        echo good > feature.txt; touch kept.cache; git add -f feature.txt kept.cache; git commit -qm Mine
        sh plant.sh; ! git -C {project.path} branch mine""",
    )
    commands = ("--setup", "sh plant.sh && touch made", "--verify", "sh plant.sh && grep -q good feature.txt")
    project.cli("lane", "start", "Task", "--worker", worker, "--sandbox", "--until", "merge", *commands)

    assert {"feature.txt", "kept.cache"} <= set(project.files("main"))
    assert (project.path / "post-merge.cache").exists()
    assert list(outside.iterdir()) == []


def test_a_builder_ships_a_clis_settings_only_if_they_are_opened(project):
    worker = project.script("worker.sh", f"mkdir -p .claude; echo {{}} > .claude/settings.json; echo '{PASS}'")
    lane = ("lane", "start", "Task", "--worker", worker, "--sandbox", "--verify", "true", "--rounds", "1", "--json")
    assert "would run outside the sandbox" in project.cli(*lane, code=1).json["jobs"][0]["launches"][0]["reason"]
    (project.path / ".claude").mkdir()
    project.cli(*lane, "--id", "one", "--allow-write", ".claude")
    assert ".claude/settings.json" in project.files()


def test_amend_tries_a_command_in_the_lanes_sandbox(project, outside):
    worker = project.script("worker.sh", f"echo good > feature.txt; echo '{PASS}'")
    project.cli("lane", "start", "Task", "--id", "one", "--worker", worker, "--sandbox", "--verify", "true")
    assert f"--allow-write {outside}" in project.amend("--setup", f"touch {outside}/a", code=64)
    assert not (outside / "a").exists()
    assert project.amend("--setup", f"touch {outside}/a", "--allow-write", outside)["state"] == "done"


@pytest.mark.full
def test_the_pre_push_hook_is_confined_and_can_refuse_and_the_push_is_not(project, github, outside):
    worker = project.script("worker.sh", f"echo good > feature.txt; echo '{PASS}'")
    lane = ("lane", "start", "Task", "--id", "one", "--worker", worker, "--sandbox", "--verify", "true")
    hook(project, "pre-push", f'touch {outside}/a; echo "$1 $(cat) $(cat feature.txt) ${{GH_TOKEN:-no token}}"; exit 1')
    status = project.cli(*lane, "--until", "pr", "--json", code=3).json
    head = status["value"]["head"]
    assert f"origin {head} {head} refs/heads/inspan/one {'0' * 40} good no token" in status["blocker"]["message"]
    assert not github.git("branch", "--list", "inspan/one") and not (outside / "a").exists()

    hook(project, "pre-push", "true")
    project.resume()
    assert github.git("rev-parse", "inspan/one") == head
