"""The skill's examples, as printed."""

import re
import subprocess

from ruamel.yaml import YAML

from inspan.testing import Act


def test_every_example_of_the_skill_runs(cli, scripted_worker):
    skill = cli("skill").out
    assert YAML(typ="safe").load(skill.split("---\n")[1]).keys() == {"name", "description"}
    files = re.findall(r"`(\w+\.py)`:\n\n```python\n(.*?)```", skill, re.DOTALL)
    scripts = re.findall(r"```sh\n(.*?)```", skill, re.DOTALL)
    assert len(files) + len(scripts) == skill.count("```") // 2
    for name, source in files:
        (cli.cwd / name).write_text(source)
    (cli.cwd / "docs").mkdir()
    (cli.cwd / "docs/a.md").write_text("Backups run at night.")
    env = cli.env | {"INSPAN_WORKER": scripted_worker({"*": Act(files={"summary.md": "Nightly."})}).name}

    for script in scripts:
        subprocess.run(["sh", "-ec", script], cwd=cli.cwd, env=env, check=True)
    assert cli.status("summaries")["value"] == {"a.md": "Nightly."}


def test_the_skill_and_the_help_need_no_extra(cli, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['mcp'] = None")
    env = {"PYTHONPATH": f"{tmp_path}:{cli.env.get('PYTHONPATH', '')}"}
    assert "name: inspan" in cli("skill", env=env).out
    assert "Example" in cli("mcp", "--help", env=env).out
    assert "pip install 'inspan[mcp]'" in cli("mcp", env=env, code=64).err
