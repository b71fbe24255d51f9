"""The REST API, below /repos/acme/shop/."""

from urllib.parse import unquote

from lane.github.model import UNFINISHED, URL, Refused

PAGE = 2
"""Smaller than GitHub's, so that a reader of only the first page is found out."""


def resource(model, path, query):
    """Its name, and a function of the page's number that gives the body and whether there is another page."""
    match [unquote(part) for part in path.removeprefix("/repos/acme/shop/").split("/")]:
        case ["rules", "branches", branch]:
            return "rules", lambda page: _paged(_rules(model, branch), page)
        case ["branches", branch, "protection"]:
            return "protection", lambda _: (_protection(model, branch), False)
        case ["collaborators", login, "permission"]:
            return "permission", lambda _: (_permission(model, login), False)
        case ["issues"]:
            wanted = {*query["labels"][0].split(",")}
            found = [n for n, it in model.issues.items() if it["state"] == "OPEN" and wanted <= {*it.get("labels", ())}]
            return "issues", lambda page: _paged([_issue(model, number) for number in reversed(found)], page)
        case ["issues", number]:
            return "issue", lambda _: (_issue(model, int(number)), False)
        case ["issues", number, "dependencies", "blocked_by"]:
            blockers = model.issues[int(number)].get("blocked_by", ())
            return "blocked_by", lambda page: _paged([_issue(model, it) for it in blockers], page)
        case ["actions", "permissions"]:
            return "actions", lambda _: (_as_admin(model, {"enabled": True}), False)
        case ["actions", "runs"]:
            runs = [it for it in reversed(model.runs) if bool(it.group) == (query.get("event") == ["merge_group"])]
            return "runs", lambda page: _paged([*map(_run, runs)], page, "workflow_runs")
        case ["actions", "jobs", job, "logs"]:
            return "logs", lambda _: (_log(model, int(job)), False)
        case ["commits", commit, "check-runs"]:
            jobs = [_check_run(it) for it in model.checks_on(commit) if it.run]
            return "check-runs", lambda page: _paged(jobs, page, "check_runs")
        case ["commits", commit, "status"]:
            statuses = {it.name: _status(it) for it in model.checks_on(commit) if not it.run}
            return "status", lambda page: _paged([*statuses.values()], page, "statuses")
        case ["actions", "workflows"]:
            workflows = [{"path": path, "state": "disabled_manually"} for path in model.disabled_workflows]
            return "workflows", lambda page: _paged(workflows, page, "workflows")
    raise AssertionError(f"the stand-in has no {path}")


def _paged(items, page, key=None):
    shown = items[(page - 1) * PAGE : page * PAGE]
    return {"total_count": len(items), key: shown} if key else shown, len(items) > page * PAGE


def _issue(model, number):
    if not (issue := model.issues.get(number)):
        raise Refused("Not Found")
    return {
        "number": number,
        "title": issue["title"],
        "body": issue["body"] or None,
        "user": {"login": issue.get("author", "stranger")},
        "author_association": "NONE",
        "state": issue["state"].lower(),
        "labels": [{"name": name} for name in issue.get("labels", ())],
        "repository_url": "https://api.github.com/repos/acme/shop",
        "issue_dependencies_summary": {"total_blocked_by": len(issue.get("blocked_by", ()))},
    }


def _rules(model, branch):
    if model.rules is None:
        raise Refused("Upgrade to GitHub Pro or make this repository public to enable this feature.", 403)
    rules = model.rules if branch == "main" else {}
    return [{"type": kind} | ({"parameters": terms} if terms else {}) for kind, terms in rules.items()]


def _protection(model, branch):
    if not (_as_admin(model, model.protection) and branch == "main"):
        raise Refused("Branch not protected")
    return model.protection


def _permission(model, login):
    if model.role == "READ":
        raise Refused("Must have push access to view collaborator permission.", 403)
    return {"permission": model.access.get(login, "read")}


def _as_admin(model, body):
    if model.role != "ADMIN":
        raise Refused("Not Found")
    return body


def _check_run(check):
    ended = check.state not in UNFINISHED
    return {
        "id": check.id,
        "name": check.name,
        "status": "completed" if ended else check.state.lower(),
        "conclusion": check.state.lower() if ended else None,
        "details_url": check.link,
        "output": {"title": None, "summary": None, "text": None},
    }


def _status(check):
    return {"context": check.name, "state": check.state.lower(), "description": check.said, "target_url": None}


def _log(model, job):
    """Each line has its time, and the runner's own lines follow those of the steps."""
    [check] = [it for it in model.checks if it.id == job]
    if check.said is None:
        raise Refused("Gone", 410)
    lines = [*check.said.split("\n"), "##[error]Process completed with exit code 1.", *["Post job cleanup."] * 500]
    return ("\ufeff" + "".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in lines)).encode()


def _run(run):
    state, ended = run.state.lower(), run.state not in UNFINISHED
    return {
        "id": run.id,
        "name": run.name,
        "path": run.path,
        "event": run.event,
        **dict(zip(("head_branch", "head_sha"), run.group, strict=False)),
        "status": "completed" if ended else state,
        "conclusion": state if ended else None,
        "run_attempt": run.attempt,
        "html_url": f"{URL}/actions/runs/{run.id}",
    }
