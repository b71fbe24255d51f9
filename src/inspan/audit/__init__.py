"""Audit a project, then repair its worst findings, with every claim checked by code."""

from inspan.audit.code_scanning import sarif
from inspan.audit.failing import AuditFailed
from inspan.audit.flow import audit
from inspan.audit.formats import markdown
from inspan.audit.report import Report

__all__ = ["AuditFailed", "Report", "audit", "markdown", "sarif"]

audit.__module__ = __name__  # So that `runs.create(audit)` stores the public address, as the command does.
