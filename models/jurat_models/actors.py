"""Who is acting, how that is known, and what their role and projects let them see."""

from dataclasses import dataclass
from typing import Literal, get_args
from unicodedata import normalize

from sqlalchemy import ColumnElement, true

from jurat.errors import Forbidden

Role = Literal["viewer", "runner", "reviewer", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
# "operator" runs the command on the database itself, and "assertion" is a name given in open mode.
Proof = Literal["password", "token", "operator", "assertion", "system"]


def folded(name: str) -> str:
    """Names that look alike are one person."""
    return normalize("NFKC", name).casefold().strip()


@dataclass(frozen=True)
class Actor:
    name: str | None
    proof: Proof
    role: Role = "admin"
    projects: tuple[str, ...] | None = None  # None is all of them
    credential: int | None = None

    @property
    def proven(self) -> bool:
        return self.credential is not None

    def has(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def is_called(self, name: str | None) -> bool:
        return bool(self.name and name) and folded(self.name or "") == folded(name or "")

    def sees(self, project: str | None) -> bool:
        """None stands for what belongs to no one project."""
        return self.projects is None or project in self.projects

    def must_see(self, project: str | None) -> None:
        if not self.sees(project):
            wanted = f'the project "{project}"' if project else "all projects"
            raise Forbidden(f"This token is only for {', '.join(self.projects or ())}. Use one for {wanted}.")

    def scope(self, project: ColumnElement[str]) -> ColumnElement[bool]:
        return true() if self.projects is None else project.in_(self.projects)


SYSTEM = Actor(None, "system")
