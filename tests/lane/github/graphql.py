"""The GraphQL API: one method for each operation, under the name that its sender gives it."""

import re
from datetime import UTC, datetime

from lane.github.model import CLOSING, UNFINISHED, URL, Comment, Refused


class GraphQL:
    def __init__(self, model):
        self._model = model

    def answer(self, operation, query, variables):
        self._query, self._words = query, set(re.findall(r"\w+", query))
        owner, name = variables.get("owner", "acme"), variables.get("repo", variables.get("name", "shop"))
        if (owner, name) != ("acme", "shop") and operation != "RepositoryInfo":
            raise Refused(f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return _selected(getattr(self, operation)(**variables), self._words)

    def RepositoryInfo(self, owner, name):
        model = self._model
        allowed = {"mergeCommitAllowed": "MERGE", "squashMergeAllowed": "SQUASH", "rebaseMergeAllowed": "REBASE"}
        repository = {"id": "R", "name": name, "owner": {"login": owner}, "defaultBranchRef": {"name": "main"}}
        repository |= {"viewerPermission": model.role} | {key: it in model.methods for key, it in allowed.items()}
        parent = {"id": "P", "name": "shop", "owner": {"login": "acme"}} if owner in model.forks else None
        return {"repository": repository | {"parent": parent}}

    def IssueByNumber(self, number, **_):
        if pull := self._model.pulls.get(number):
            issue = self._node(pull)
        elif issue := self._model.issues.get(number):
            issue = issue | {"__typename": "Issue", "number": number, "url": f"{URL}/issues/{number}"}
            issue["comments"] = _connection(map(_comment, issue["comments"]))
        else:
            raise Refused(f"Could not resolve to an issue or pull request with the number of {number}.")
        return {"repository": {"hasIssuesEnabled": True, "issue": issue}}

    def PullRequestByNumber(self, pr_number=None, number=None, **_):
        if not (pull := self._model.pulls.get(pr_number or number)):
            raise Refused(f"Could not resolve to a PullRequest with the number of {pr_number}.")
        return {"repository": {"pullRequest": self._node(pull)}}

    Queue = Protection = Entry = Removals = PullRequestByNumber

    def Remarks(self, number, **_):
        pull = self._node(self._model.pulls[number])
        for name, cursor in re.findall(r'(\w+)\(first: 100, after: (?:null|"(\d+)")\)', self._query):
            nodes, end = pull[name]["nodes"], int(cursor or 0) + 100
            page = {"hasNextPage": len(nodes) > end, "endCursor": str(end)}
            pull[name] = {"nodes": nodes[end - 100 : end], "pageInfo": page}
        return {"repository": {"pullRequest": pull}}

    def Edits(self, number, **_):
        """An issue's `events` are each a kind, who did it and, for a label, its name."""
        issue, by_kind = self._model.issues[number], {"edit": [], "rename": [], "label": []}
        for at, (kind, who, *label) in enumerate(issue.get("events", ()), start=1):
            event = {"createdAt": _time(at), "actor": {"login": who}, "label": {"name": "".join(label)}}
            by_kind[kind].append(event)
        edits = [{"editedAt": it["createdAt"], "editor": it["actor"]} for it in reversed(by_kind["edit"])]
        # Once there is an edit, the first text is listed as one too.
        edits += [{"editedAt": _time(0), "editor": {"login": "stranger"}}] * bool(edits)
        lists = {"userContentEdits": edits, "renamed": by_kind["rename"][-1:], "labelled": by_kind["label"]}
        return {"repository": {"issue": {name: _connection(nodes) for name, nodes in lists.items()}}}

    def Closers(self, number, **_):
        pulls = [
            self._node(it)
            | {"author": {"login": it.author}, "authorAssociation": "NONE", "viewerDidAuthor": it.author == "me"}
            for it in self._model.pulls.values()
            if re.search(rf"#{number}\b", it.body)
        ]
        linked = [it for it in pulls if it["baseRefName"] == "main" and str(number) in CLOSING.findall(it["body"])]
        issue = {
            "closedByPullRequestsReferences": _connection(it for it in linked if it["state"] != "CLOSED"),
            "timelineItems": _connection({"isCrossRepository": False, "source": it} for it in [{}, *pulls]),
        }
        return {"repository": {"issue": issue}}

    def PullRequestList(self, state, headBranch=None, baseBranch=None, **_):
        pulls = [it for it in reversed(self._model.pulls.values()) if it.state in state]
        pulls = [it for it in pulls if headBranch in (None, it.branch) and baseBranch in (None, it.base)]
        return {"repository": {"pullRequests": _connection(map(self._node, pulls))}}

    def PullRequestForBranch(self, headRefName, states=None, **_):
        return self.PullRequestList(states or ["OPEN", "CLOSED", "MERGED"], headRefName)

    def PullRequestStatusChecks(self, id):
        return {"node": self._node(self._pull(id))}

    def PullRequest_fields(self):
        return {"PullRequest": {"fields": [{"name": "isInMergeQueue"}]}, "StatusCheckRollupContextConnection": {}}

    def PullRequest_fields2(self):
        return {"WorkflowRun": {"fields": [{"name": "event"}]}}

    def PullRequestCreate(self, input):
        owner, _, branch = input["headRefName"].rpartition(":")
        fields = {"base": input["baseRefName"], "owner": owner or "acme"}
        pull = self._model.add_pull(branch, input["title"], input["body"], **fields)
        return {"createPullRequest": {"pullRequest": self._node(pull)}}

    def CommentCreate(self, input):
        self._pull(input["subjectId"]).comments.append(Comment("me", input["body"], "OWNER"))
        return {"addComment": {"commentEdge": {"node": {"url": f"{URL}/pull/{input['subjectId']}#comment"}}}}

    def PullRequestMerge(self, input):
        terms = (input.get(name) for name in ("mergeMethod", "expectedHeadOid", "commitHeadline", "commitBody"))
        self._model.merge(self._pull(input["pullRequestId"]), *terms)
        return {"mergePullRequest": {"clientMutationId": ""}}

    def PullRequestAutoMerge(self, input):
        raise Refused("Auto merge is not allowed for this repository")

    def PullRequestAutoMergeDisable(self, prID):
        self._pull(prID).auto_merge = False
        return {"disablePullRequestAutoMerge": {"clientMutationId": ""}}

    def SetBase(self, id, base):
        self._pull(id).base = base
        return {"updatePullRequest": {"clientMutationId": ""}}

    def Enqueue(self, id, head):
        self._model.enqueue(self._pull(id), head)
        return {"enqueuePullRequest": {"clientMutationId": ""}}

    def Dequeue(self, id):
        self._model.dequeue(self._pull(id), "MANUAL")
        return {"dequeuePullRequest": {"clientMutationId": ""}}

    def _pull(self, id):
        return self._model.pulls[int(id)]

    def _node(self, pull):
        model = self._model
        model.refresh(pull)
        contexts = _connection(map(_context, model.checks_on(pull.head)))
        binding = {
            "requiresLinearHistory": "required_linear_history" in model.protection,
            "requiredStatusCheckContexts": model.protection.get("required_status_checks", {}).get("contexts", []),
        }
        return {
            "__typename": "PullRequest",
            "id": str(pull.number),
            "number": pull.number,
            "url": f"{URL}/pull/{pull.number}",
            "state": pull.state,
            "title": pull.title,
            "body": pull.body,
            "isDraft": pull.draft,
            "isCrossRepository": pull.owner != "acme",
            "headRepositoryOwner": {"login": pull.owner},
            "headRefName": pull.branch,
            "headRefOid": pull.head,
            "baseRefName": pull.base,
            "baseRef": {"refUpdateRule": binding if model.protection and model.role != "ADMIN" else None},
            "mergeStateStatus": "mergeStateStatus" in self._words and model.merge_state(pull),
            "reviewDecision": model.review_decision(pull),
            "reviews": _connection(_comment(it) | {"state": it.state} for it in pull.reviews),
            "reviewThreads": _connection(map(_thread, pull.threads)),
            "autoMergeRequest": {"mergeMethod": "MERGE"} if pull.auto_merge else None,
            "isMergeQueueEnabled": model.rule("merge_queue") is not None,
            "isInMergeQueue": pull in model.queue,
            "mergeQueueEntry": {"position": model.queue.index(pull) + 1} if pull in model.queue else None,
            "timelineItems": _connection([{"reason": pull.removed_for}] if pull.removed_for else []),
            "mergeCommit": pull.merged and {"oid": pull.merged},
            "comments": _connection(map(_comment, pull.comments)),
            "statusCheckRollup": _connection([{"commit": {"statusCheckRollup": {"contexts": contexts}}}]),
        }


def _context(check):
    if not (run := check.run):
        return {"__typename": "StatusContext", "context": check.name, "state": check.state}
    return {
        "__typename": "CheckRun",
        "name": check.name,
        "status": check.state if check.state in UNFINISHED else "COMPLETED",
        "conclusion": None if check.state in UNFINISHED else check.state,
        "startedAt": None if check.state == "QUEUED" else f"2026-01-01T00:00:{run.id:02}Z",
        "detailsUrl": check.link,
        "checkSuite": {"workflowRun": {"event": run.event, "workflow": {"name": run.name}}},
    }


def _comment(comment):
    author = comment.author and {"login": comment.author}
    return {
        "id": f"C_{comment.id}",
        "author": author,
        "authorAssociation": comment.association,
        "body": comment.body,
        "createdAt": _time(comment.id),
        "isMinimized": comment.hidden,
    }


def _time(seconds):
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _thread(thread):
    comments = _connection(_comment(it) | {"state": getattr(it, "state", "SUBMITTED")} for it in thread.comments)
    lines = {"line": thread.line, "originalLine": thread.line}
    return {"isResolved": thread.resolved, "path": thread.path, "comments": comments, **lines}


def _connection(nodes):
    nodes = list(nodes)
    return {"totalCount": len(nodes), "nodes": nodes, "pageInfo": {}}


def _selected(data, words):
    """Only the fields that a query names, so that a field which the lane forgets to ask for is missed."""
    if isinstance(data, list):
        return [_selected(item, words) for item in data]
    if isinstance(data, dict):
        return {key: _selected(value, words) for key, value in data.items() if key in words}
    return data
