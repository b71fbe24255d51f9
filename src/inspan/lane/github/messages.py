"""The message of the commit that GitHub makes. Its own could take in the pull request's body, which anyone wrote."""

from __future__ import annotations

from inspan.lane.github.signals import Pull
from inspan.workspace import Repository


def subject(pull: Pull) -> str:
    number = f"(#{pull.number})"
    return f"{pull.title.removesuffix(number).strip()} {number}"


async def squash_body(repository: Repository, head: str, *, since: str, adopted_pull: bool) -> str:
    """The first commit's body, then every commit's trailers, and credit for each author whom the squash would lose."""
    fields = "%x00".join(("%aN", "%aE", "%b", "%(trailers)", "%(trailers:only,unfold)"))
    options = ("-z", "--reverse", "--topo-order", "--no-show-signature", "--encoding=UTF-8", f"--format=%P%x00{fields}")
    values = (await repository.git("log", *options, head, f"^{since}", "--")).split("\0")
    commits = list(zip(*[iter(values)] * 6, strict=False))
    # GitHub makes whoever opened the pull request the author.
    opener = commits[0][2] if adopted_pull and commits else await repository.git("config", "user.email", ok=(0, 1))
    prose, trailers = [], []
    for parents, name, email, body, block, own in commits:
        trailers += own.splitlines()
        if " " not in parents:
            prose.append(body.rstrip().removesuffix(block.rstrip()).strip())
            trailers += [f"Co-authored-by: {name} <{email}>"] if opener and email.lower() != opener.lower() else []
    unique = {trailer.lower(): trailer for trailer in trailers}
    return "\n\n".join(filter(None, (*prose[:1], "\n".join(unique.values()))))
