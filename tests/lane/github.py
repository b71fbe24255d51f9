"""A stand-in for GitHub's GraphQL API on a Unix socket, for the real `gh`. Its repository is a real bare one."""

import json
import re
import socketserver
import subprocess
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

URL = "https://github.com/acme/shop"
# Written from GitHub's documentation, and on purpose not shared with the code under test.
CLOSING = re.compile(r"\b(?:close|closes|closed|fix|fixes|fixed|resolve|resolves|resolved):?\s+#(\d+)", re.IGNORECASE)


class Refused(Exception):
    pass


@dataclass
class Pull:
    number: int
    branch: str
    title: str
    body: str
    base: str = "main"
    state: str = "OPEN"
    draft: bool = False
    fork: bool = False
    merge_state: str = "CLEAN"
    review_decision: str = ""
    head: str = ""
    merged: str | None = None
    comments: list = field(default_factory=list)


class GitHub:
    def __init__(self, bare, socket):
        self.bare = bare
        self.issues = {}
        self.pulls = {}
        self.checks = []
        """The name, state and whether it is required, of each check."""
        self.methods = {"MERGE", "SQUASH", "REBASE"}
        self.effects = []
        """The name and input of each mutation that was asked for, even in vain."""
        self.on = {}
        """Functions by operation, called once it is done and before gh is answered."""
        self._lock = threading.RLock()
        self._server = socketserver.ThreadingUnixStreamServer(str(socket), lambda *args: _Handler(self, *args))
        self._server.daemon_threads = True
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def add_issue(self, title, body=""):
        number = self._next_number()
        self.issues[number] = {"title": title, "body": body, "state": "OPEN"}
        return number

    def add_pull(self, branch, title="A change", body="", **fields):
        pull = Pull(self._next_number(), branch, title, body, **fields)
        self.pulls[pull.number] = pull
        self._refresh(pull)
        return pull

    def count(self, effect):
        return [name for name, _ in self.effects].count(effect)

    def git(self, *args):
        identity = ["-c", "user.name=GitHub", "-c", "user.email=noreply@example.com"]
        return subprocess.check_output(["git", *identity, "-C", self.bare, *args], text=True).strip()

    def answer(self, query, variables):
        kind, operation = re.search(r"(query|mutation)\s+(\w+)", query).groups()
        with self._lock:
            if kind == "mutation":
                self.effects.append((operation, variables["input"]))
            data = getattr(self, operation)(**variables)
        self.on.get(operation, lambda: None)()
        return _selected(data, set(re.findall(r"\w+", query)))

    # One method for each operation, under the name that gh gives it.

    def RepositoryInfo(self, owner, name):
        assert f"https://github.com/{owner}/{name}" == URL
        allowed = {"mergeCommitAllowed": "MERGE", "squashMergeAllowed": "SQUASH", "rebaseMergeAllowed": "REBASE"}
        repository = {"id": "R", "name": name, "owner": {"login": owner}, "defaultBranchRef": {"name": "main"}}
        repository |= {"viewerPermission": "WRITE"} | {key: it in self.methods for key, it in allowed.items()}
        return {"repository": repository}

    def IssueByNumber(self, number, **_):
        if pull := self.pulls.get(number):
            issue = self._node(pull)
        elif number in self.issues:
            issue = self.issues[number] | {"__typename": "Issue", "number": number, "url": f"{URL}/issues/{number}"}
        else:
            raise Refused(f"Could not resolve to an issue or pull request with the number of {number}.")
        return {"repository": {"hasIssuesEnabled": True, "issue": issue}}

    def PullRequestByNumber(self, pr_number, **_):
        if pr_number not in self.pulls:
            raise Refused(f"Could not resolve to a PullRequest with the number of {pr_number}.")
        return {"repository": {"pullRequest": self._node(self.pulls[pr_number])}}

    def PullRequestList(self, headBranch, state, **_):
        nodes = [self._node(it) for it in self.pulls.values() if it.branch == headBranch and it.state in state]
        return {"repository": {"pullRequests": {"totalCount": len(nodes), "nodes": nodes, "pageInfo": {}}}}

    def PullRequestForBranch(self, headRefName, states=None, **_):
        return self.PullRequestList(headRefName, states or ["OPEN", "CLOSED", "MERGED"])

    def PullRequestStatusChecks(self, **_):
        contexts = [
            {"__typename": "StatusContext", "context": name, "state": state, "isRequired": required}
            for name, state, required in self.checks
        ]
        commit = {"statusCheckRollup": {"contexts": {"nodes": contexts, "pageInfo": {}}}}
        return {"node": {"statusCheckRollup": {"nodes": [{"commit": commit}]}}}

    def PullRequest_fields(self):
        return {"PullRequest": {"fields": [{"name": "isInMergeQueue"}]}, "StatusCheckRollupContextConnection": {}}

    def PullRequest_fields2(self):
        return {"WorkflowRun": {"fields": []}}

    def PullRequestCreate(self, input):
        pull = self.add_pull(input["headRefName"], input["title"], input["body"], base=input["baseRefName"])
        return {"createPullRequest": {"pullRequest": self._node(pull)}}

    def CommentCreate(self, input):
        self.pulls[int(input["subjectId"])].comments.append(input["body"])
        return {"addComment": {"commentEdge": {"node": {"url": f"{URL}/pull/{input['subjectId']}#comment"}}}}

    def PullRequestMerge(self, input):
        pull = self.pulls[int(input["pullRequestId"])]
        self._refresh(pull)
        if pull.state != "OPEN" or input["mergeMethod"] not in self.methods:
            raise Refused("Pull Request is not mergeable")
        if input.get("expectedHeadOid", pull.head) != pull.head:
            raise Refused("Head branch was modified. Review and try the merge again.")
        base = self.git("rev-parse", pull.base)
        parents = ["-p", base, *(["-p", pull.head] if input["mergeMethod"] == "MERGE" else [])]
        message = f"{input.get('commitHeadline', pull.title)}\n\n{input.get('commitBody', pull.body)}"
        tree = self.git("merge-tree", "--write-tree", base, pull.head)
        pull.merged, pull.state = self.git("commit-tree", *parents, "-m", message, tree), "MERGED"
        self.git("update-ref", f"refs/heads/{pull.base}", pull.merged)
        for number in CLOSING.findall(f"{pull.body}\n{self.git('log', '--format=%B', f'{base}..{pull.merged}')}"):
            self.issues.get(int(number), {})["state"] = "CLOSED"
        return {"mergePullRequest": {"clientMutationId": ""}}

    def _next_number(self):
        return len(self.issues) + len(self.pulls) + 1

    def _refresh(self, pull):
        if pull.state == "OPEN" or not pull.head:
            pull.head = self.git("rev-parse", f"refs/pull/{pull.number}/head" if pull.fork else pull.branch)

    def _node(self, pull):
        self._refresh(pull)
        return {
            "__typename": "PullRequest",
            "id": str(pull.number),
            "number": pull.number,
            "url": f"{URL}/pull/{pull.number}",
            "state": pull.state,
            "title": pull.title,
            "body": pull.body,
            "isDraft": pull.draft,
            "isCrossRepository": pull.fork,
            "headRepositoryOwner": {"login": "fork" if pull.fork else "acme"},
            "headRefName": pull.branch,
            "headRefOid": pull.head,
            "baseRefName": pull.base,
            "mergeStateStatus": pull.merge_state,
            "reviewDecision": pull.review_decision,
            "mergeCommit": pull.merged and {"oid": pull.merged},
            "comments": {"nodes": [{"body": body} for body in pull.comments], "pageInfo": {}},
        }


def _selected(data, words):
    """Only the fields that a query names, so that a field which the lane forgets to ask for is missed."""
    if isinstance(data, list):
        return [_selected(item, words) for item in data]
    if isinstance(data, dict):
        return {key: _selected(value, words) for key, value in data.items() if key in words}
    return data


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, github, *connection):
        self.github = github
        super().__init__(*connection)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            reply = {"data": self.github.answer(request["query"], request.get("variables") or {})}
        except Refused as refusal:
            reply = {"errors": [{"message": str(refusal)}]}
        body = json.dumps(reply).encode()
        try:
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:  # The test has killed gh.
            pass

    def log_message(self, *_):
        pass
