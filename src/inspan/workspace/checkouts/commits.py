"""Making commits in the user's repository, under their name and with their signature."""

from __future__ import annotations

from inspan.workspace.repository import Repository, environment


async def commit(repository: Repository, tree: str, parents: list[str], message: str, *, signed: bool = True) -> str:
    """No branch moves, and no hook runs."""
    signs = signed and await repository.git("config", "--type=bool", "commit.gpgSign", ok=(0, 1)) == "true"
    options = [*(word for parent in parents for word in ("-p", parent)), *["--gpg-sign"] * signs]
    text, env = message.replace("\0", "").rstrip() + "\n", await identity(repository)
    # The text is UTF-8, whatever the user's own editor writes.
    env |= environment({"i18n.commitEncoding": "UTF-8"})
    return await repository.git("commit-tree", *options, tree, stdin=text, env=env)


async def identity(repository: Repository) -> dict[str, str]:
    """The variables that give git a name to commit under, if it has none."""
    if await repository.git("var", "GIT_AUTHOR_IDENT", ok=(0, 128)):
        return {}
    fields = {"NAME": "inspan", "EMAIL": "inspan@localhost"}
    return {f"GIT_{role}_{field}": value for role in ("AUTHOR", "COMMITTER") for field, value in fields.items()}


async def tree_of(repository: Repository, commit: str) -> str:
    return await repository.git("rev-parse", "--verify", f"{commit}^{{tree}}")


async def independent(repository: Repository, commits: list[str]) -> list[str]:
    """Those that no other of them contains, in the order given."""
    kept = (await repository.git("merge-base", "--independent", *commits)).split()
    return [it for it in dict.fromkeys(commits) if it in kept]
