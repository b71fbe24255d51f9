"""One repository, and what GitHub does with its pull requests."""

import re
import subprocess
from dataclasses import dataclass, field
from itertools import count

URL = "https://github.com/acme/shop"
CLOSING = re.compile(r"\b(?:close|closes|closed|fix|fixes|fixed|resolve|resolves|resolved):?\s+#(\d+)", re.IGNORECASE)
PASSING = ("SUCCESS", "NEUTRAL", "SKIPPED")
UNFINISHED = ("QUEUED", "IN_PROGRESS", "WAITING", "PENDING")


class Refused(Exception):
    def __init__(self, message, status=404):
        super().__init__(message)
        self.status = status


@dataclass
class Run:
    """Of a workflow, on every head."""

    id: int
    state: str
    name: str = "CI"
    path: str = ".github/workflows/ci.yml"
    event: str = "pull_request"
    attempt: int = 1
    group: tuple = ()
    """For the event `merge_group`: the queue's branch and its commit."""


@dataclass
class Check:
    """A job of `run`, or else a commit status. Without `commit`, it is on the head of every pull request."""

    name: str
    state: str
    run: Run | None = None
    commit: str | None = None
    said: str | None = None
    """A job's log, or a status's description."""
    id: int = field(default_factory=count(1).__next__)

    @property
    def link(self):
        return self.run and f"{URL}/actions/runs/{self.run.id}/job/{self.id}"


@dataclass
class Comment:
    author: str | None
    body: str
    association: str = "NONE"
    hidden: bool = False
    id: int = field(default_factory=count(1).__next__)
    """It also gives the time at which it was made."""


@dataclass
class Review(Comment):
    state: str = "COMMENTED"


@dataclass
class Thread:
    path: str
    line: int | None
    comments: list
    resolved: bool = False


@dataclass
class Pull:
    number: int
    branch: str
    title: str
    body: str
    base: str = "main"
    owner: str = "acme"
    """Of the branch. A fork that is not in `Model.forks` has its head at refs/pull/N/head."""
    author: str = "me"
    state: str = "OPEN"
    draft: bool = False
    auto_merge: bool = False
    head: str = ""
    merged: str | None = None
    removed_for: str | None = None
    comments: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    threads: list = field(default_factory=list)
    computed: tuple = ()
    """The head and the base for which it is known whether they merge."""


class Model:
    def __init__(self, bare):
        self.bare = bare
        self.forks = {}
        """The bare repository of each owner."""
        self.issues, self.pulls = {}, {}
        self.checks, self.runs, self.disabled_workflows = [], [], []
        self.methods = {"MERGE", "SQUASH", "REBASE"}
        self.role = "WRITE"
        """Of whoever runs gh."""
        self.access = {}
        """The permission of other people."""
        self.rules = {}
        """The parameters of each type of rule that a ruleset puts on main. None on a plan without rulesets."""
        self.protection = {}
        """Of main, in the older form, as the REST API gives it."""
        self.queue = []

    def add_issue(self, title, body="", comments=()):
        number = self._next_number()
        self.issues[number] = {"title": title, "body": body, "state": "OPEN", "comments": list(comments)}
        return number

    def add_pull(self, branch, title="A change", body="", **fields):
        pull = Pull(self._next_number(), branch, title, body, **fields)
        self.refresh(pull)
        self.pulls[pull.number] = pull
        return pull

    def git(self, *args):
        identity = ["-c", "user.name=GitHub", "-c", "user.email=noreply@example.com"]
        command = ["git", *identity, "--git-dir", self.bare, *args]
        return subprocess.run(command, text=True, stdout=subprocess.PIPE, check=True).stdout.strip()

    def refresh(self, pull):
        if pull.state == "OPEN" or not pull.head:
            ref = f"refs/pull/{pull.number}/head"
            if pull.owner in self.forks:
                self.git("fetch", "--quiet", self.forks[pull.owner], f"+refs/heads/{pull.branch}:{ref}")
            pull.head = self.git("rev-parse", f"refs/heads/{pull.branch}" if pull.owner == "acme" else ref)

    def catch_up(self):
        """What GitHub does with no request. Auto-merge waits for the rules, and for nothing else."""
        for pull in self.pulls.values():
            if pull.auto_merge and pull.state == "OPEN":
                self.refresh(pull)
                if self._readiness(pull) in ("CLEAN", "UNSTABLE"):
                    self.land(pull, "MERGE")

    def checks_on(self, commit):
        is_a_head = any(pull.head == commit for pull in self.pulls.values())
        return [check for check in self.checks if check.commit == commit or (is_a_head and not check.commit)]

    def rule(self, kind):
        return (self.rules or {}).get(kind)

    def required(self):
        by_ruleset = (self.rule("required_status_checks") or {}).get("required_status_checks", [])
        return {*(it["context"] for it in by_ruleset), *self._protected_checks().get("contexts", [])}

    def review_decision(self, pull):
        """There is none unless reviews are required."""
        if not (self.rule("pull_request") or {}).get("required_approving_review_count"):
            return None
        opinions = {it.author: it.state for it in pull.reviews if it.state != "COMMENTED"}.values()
        return next((it for it in ("CHANGES_REQUESTED", "APPROVED") if it in opinions), "REVIEW_REQUIRED")

    def merge_state(self, pull):
        """It is computed in the background, from the first time that someone asks."""
        known, pull.computed = pull.computed, (pull.head, self.git("rev-parse", pull.base))
        return self._readiness(pull) if pull.state == "OPEN" and known == pull.computed else "UNKNOWN"

    def merge(self, pull, method, expected_head, subject=None, body=None):
        self._require_ready(pull, expected_head)
        by_rules = (self.rule("pull_request") or {}).get("allowed_merge_methods", [method.lower()])
        linear = self.rule("required_linear_history") is not None or "required_linear_history" in self.protection
        if self.rule("merge_queue") is not None:
            raise Refused("Repository rule violations found\n\nChanges must be made through the merge queue")
        if method not in self.methods or method.lower() not in by_rules or (linear and method == "MERGE"):
            kind = "Merge commits" if method == "MERGE" else f"{method.title()} merges"
            raise Refused(f"{kind} are not allowed on this repository.")
        self.land(pull, method, subject, body)

    def enqueue(self, pull, expected_head):
        self._require_ready(pull, expected_head)
        if self.rule("merge_queue") is None or pull in self.queue:
            raise Refused("Pull request cannot be added to the merge queue")
        self.queue.append(pull)

    def dequeue(self, pull, reason):
        self.queue.remove(pull)
        pull.removed_for = reason

    def land(self, pull, method, subject=None, body=None):
        base = self.git("rev-parse", pull.base)
        if method == "REBASE":
            merged = base
            for commit in self.git("rev-list", "--reverse", f"{base}..{pull.head}").split():
                merged = self._commit(self.git("log", "-1", "--format=%B", commit), base, commit, [merged])
        else:
            message = f"{subject or pull.title}\n\n{pull.body if body is None else body}"
            merged = self._commit(message, base, pull.head, [base, pull.head] if method == "MERGE" else [base])
        self.git("update-ref", f"refs/heads/{pull.base}", merged)
        pull.merged, pull.state, pull.auto_merge = merged, "MERGED", False
        self.queue = [it for it in self.queue if it is not pull]
        for number in CLOSING.findall(f"{pull.body}\n{self.git('log', '--format=%B', f'{base}..{merged}')}"):
            self.issues.get(int(number), {})["state"] = "CLOSED"

    def _commit(self, message, base, head, parents):
        tree = self.git("merge-tree", "--write-tree", base, head)
        return self.git("commit-tree", *(word for it in parents for word in ("-p", it)), "-m", message, tree)

    def _require_ready(self, pull, expected_head):
        self.refresh(pull)
        if self.role == "READ":
            raise Refused("me does not have the correct permissions to execute `MergePullRequest`")
        if expected_head not in (None, pull.head):
            raise Refused("Head branch was modified. Review and try the merge again.")
        if pull.state != "OPEN" or pull.draft or self._readiness(pull) not in ("CLEAN", "UNSTABLE"):
            raise Refused("Pull Request is not mergeable")

    def _readiness(self, pull):
        try:
            self.git("merge-tree", "--write-tree", pull.base, pull.head)
        except subprocess.CalledProcessError:
            return "DIRTY"
        if self._protected_checks().get("strict") and self.git("rev-list", "-1", f"{pull.head}..{pull.base}"):
            return "BEHIND"
        checks = self.checks_on(pull.head)
        latest = {check.name: check.state for check in checks}
        missing = [name for name in self.required() if latest.get(name) not in PASSING]
        if missing or self.review_decision(pull) not in (None, "APPROVED"):
            return "BLOCKED"
        return "CLEAN" if all(check.state in PASSING for check in checks) else "UNSTABLE"

    def _protected_checks(self):
        return self.protection.get("required_status_checks", {})

    def _next_number(self):
        return len(self.issues) + len(self.pulls) + 1
