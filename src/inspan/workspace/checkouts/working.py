"""The checkout in which work is done, and its branch in the user's repository.

While it is given to a job, only its files count. At other times, commits that are made on its branch there, as by a
person who mends a conflict, are brought over as they are. Every change here can be cut short and made again.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from inspan import InspanError, Run
from inspan._git import GitError
from inspan._threads import in_thread
from inspan.workspace.changes import listed
from inspan.workspace.checkouts import carrying, commits, preparation, submodules
from inspan.workspace.checkouts.preparation import Setup
from inspan.workspace.checkouts.site import Site, slug
from inspan.workspace.fast_forward import checkout_with, fast_forward


class NotTaken(InspanError):
    """A job's files cannot be made a commit."""


@dataclass(frozen=True)
class Draft:
    """A job's files, as a commit that is on no branch."""

    commit: str
    start: str
    """Its parent: the commit that the job was given."""


class Working:
    def __init__(self, site: Site, start: str = "HEAD") -> None:
        self._site = site
        self._start = start
        self._repository = site.repository
        self.own_git = site.checkout()
        self.checkout = self.own_git.checkout

    @property
    def job(self) -> str | None:
        """The job that it is given to."""
        return self.checkout.record.get("job") if self.checkout.commit else None

    # A job's turn

    async def give_to(self, job: str, run: Run, setup: Setup, *, at: str | None = None) -> None:
        """Make it ready for a launch, `at` a commit or else at the branch's.

        A job that has had it before finds its files, even if the checkout was lost.
        """
        checkout = self.checkout
        if self.job == job and checkout.commit and await carrying.is_ready(run, checkout, setup):
            carrying.carry(run, self.own_git, setup)
            if not self.own_git.is_whole:
                await self.own_git.renew(checkout.commit, guarded=True)
            with suppress(GitError):  # A file that git cannot read is for the job to mend.
                await self.save()
            return
        await self.save()
        draft = await self.draft_of(job)
        start = draft.start if draft else at or await self.tip()
        await self._move(start, guarded=True)
        await carrying.make_ready(run, self.own_git, setup)
        if draft:
            checkout.forget()
            await self.own_git.git("read-tree", "--reset", "-u", draft.commit)
        checkout.note(commit=start, job=job)

    async def take_from(self, job: str) -> Draft:
        """Its files as they are now or, if the checkout has gone, as they were last saved. Raises `NotTaken`."""
        if self.job == job and (start := self.checkout.commit):
            try:
                repositories = await self.save()
            except GitError as error:
                if "No space left" in str(error):
                    raise
                raise NotTaken(f"git cannot read the files: {error}") from None
            if repositories:
                raise NotTaken(
                    f"{listed(repositories)} is a git repository of its own, so a clone would not get its files; "
                    "bring what must ship into this checkout's own files, and delete the rest"
                )
            return await self.draft_of(job) or Draft(start, start)
        if draft := await self.draft_of(job):
            return draft
        raise NotTaken(f"{self.checkout.path} was deleted, with the work in it; do the work again")

    async def take_back(self, job: str, commit: str, *, instead_of: str) -> None:
        """End a job's turn, with `commit` on the branch. If a person has moved that meanwhile, it is saved instead."""
        if not await self._move_branch(instead_of, commit):
            await self._keep(commit)
        await self._move(await self.tip(), guarded=False)
        await self._repository.git("update-ref", "-d", self._site.saved_ref(slug(job)))

    async def draft_of(self, job: str) -> Draft | None:
        ref = self._site.saved_ref(slug(job))
        found = await self._repository.git("for-each-ref", "--format=%(objectname) %(parent)", ref)
        return Draft(*found.split()) if found else None

    async def keep_draft(self, name: str, tree: str, start: str) -> None:
        message = f"Uncommitted work from {self._site.branch}"
        draft = await commits.commit(self._repository, tree, [start], message, signed=False)
        await self._repository.git("update-ref", self._site.saved_ref(slug(name)), draft)

    # Between jobs

    async def tip(self) -> str:
        """Of the branch, which is made if it is not there."""
        if not (tip := await self._repository.tip(self._site.branch)):
            tip = self.checkout.commit or self._start
            await self._move_branch(tip, tip)
        return tip

    async def open(self) -> None:
        """See that it is on disk, for a person or a program. Uncommitted work stays."""
        if self.checkout.commit and self.own_git.is_whole:
            await self.own_git.catch_up()
        else:
            await self.save()
            await self._move(await self.tip(), guarded=False)

    async def put_at(self, commit: str) -> None:
        """Put the branch there, and the files if they are on disk. Whatever that drops is saved first."""
        await self.save(unless_in=commit)
        while (tip := await self._repository.tip(self._site.branch)) != commit:
            if tip and not await self._repository.contains(commit, tip):
                await self._keep(tip)
            await self._move_branch(tip or commit, commit)
        if self.checkout.exists:
            await self._move(commit, guarded=False)

    async def collect(self) -> None:
        """Bring over the commits that were made there."""
        known = self.checkout.commit
        if known and not self.job and (tip := await self.own_git.tip()) and tip != known:
            await self.own_git.hand_over(tip)
            if not await self._move_branch(known, tip):
                await self._keep(tip)
            await self.checkout.measure_from(tip)

    async def save(self, *, unless_in: str | None = None) -> list[str]:
        """Keep its uncommitted files under a ref. Returns the nested repositories, which git cannot keep."""
        checkout, repository = self.checkout, self._repository
        if checkout.exists and not (await checkout.has_index() and checkout.record):
            record = checkout.record  # Only one that says so shows that the files are half made, and no one's work.
            if start := record["commit"] if record else await self.tip():
                await checkout.measure_from(start)
        await self.collect()
        if not (start := checkout.commit):
            return []
        self.own_git.disarm()  # A person may go there next.
        await submodules.make_all_safe(checkout)
        files = await checkout.take(without=await preparation.not_to_ship(self.own_git))
        name = self.job or files.tree[:12]
        if files.tree not in [await commits.tree_of(repository, it) for it in {start, unless_in or start}]:
            await self.keep_draft(name, files.tree, start)
        elif self.job:
            await repository.git("update-ref", "-d", self._site.saved_ref(slug(name)))
        return files.repositories

    async def has_work(self) -> bool:
        await self.collect()
        if not (start := self.checkout.commit):
            return False
        files = await self.checkout.take(without=preparation.products(self.checkout))
        return bool(files.repositories) or files.tree != await commits.tree_of(self._repository, start)

    async def close(self) -> bool:
        """Save the work, and remove all the site's checkouts. False if this one stays, since git cannot save it all."""
        with suppress(GitError):
            await self._site.let_go()
            await self._keep_side_work()
            if not (await self.save() or (self.checkout.commit and await submodules.with_work(self.checkout))):
                await self._site.remove()
                return True
        await self._site.remove_throwaways()
        return False

    async def delete_branch(self, tip: str, *, keep_as: str | None = None) -> None:
        """Unless it is no longer at `tip`, or a person has it checked out."""
        repository, branch = self._repository, self._site.branch
        if await repository.tip(branch) == tip and not await checkout_with(repository, branch):
            moves = f"update {keep_as} {tip}\n" * bool(keep_as) + f"delete refs/heads/{branch} {tip}\n"
            await repository.git("update-ref", "--stdin", stdin=moves)

    async def _move(self, commit: str, *, guarded: bool) -> None:
        await in_thread(self._site.make)
        try:
            await preparation.move(self.own_git, commit, throwaway=False, guarded=guarded)
        except (GitError, OSError) as error:
            raise GitError(f"{error}\nIf the fault is in {self.checkout.path}, move that away.") from None

    async def _move_branch(self, old: str, new: str) -> bool:
        """False if someone has put it elsewhere."""
        repository, branch = self._repository, self._site.branch
        if (tip := await repository.tip(branch)) is None:
            await repository.git("update-ref", f"refs/heads/{branch}", new, "")
            return True
        return tip == new or await fast_forward(repository, branch, old, new)

    async def _keep_side_work(self) -> None:
        """An unfinished job may have left its work on a branch, or in a stash, of its own."""
        heads = await self.own_git.heads() if self.job else {}
        for commit in {*heads.values()} - {self.checkout.commit or ""}:
            # What a host has sent back is among the repository's objects, though no ref keeps it there.
            if not await self._repository.git("for-each-ref", "--count=1", f"--contains={commit}", ok=(0, 129)):
                await self.own_git.hand_over(commit)
                await self._keep(commit)

    async def _keep(self, commit: str) -> None:
        await self._repository.git("update-ref", self._site.saved_ref(commit[:12]), commit)
