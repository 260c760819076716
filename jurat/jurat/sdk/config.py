"""The settings for scoring a dataset: defaults, then a file, then the environment, then arguments."""

import os
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, ValidationError, convert, field, to_builtins

from jurat.datasets.frames import plain
from jurat.errors import ConfigError, PipelineError, suggest
from jurat.fields import lookup
from jurat.jsonio import is_number
from jurat.registry import advice, load_plugins
from jurat.scorecard import Purpose
from jurat.scorers import SCORERS
from jurat.scorers.policy import KEYWORDS, Budgets, Policy

NAMES = (".jurat.yml", ".jurat.yaml", ".assevra.yml", ".assevra.yaml", "assevra.yml", "assevra.yaml")
_Count = Annotated[int, Meta(ge=1)]
Tree = dict[str, Any]


class _Judge(Struct):
    provider: str = "auto"
    model: str = ""
    panel: list[str] | str = []
    base_url: str = ""
    api_key_env: str = ""
    max_tokens: _Count = 512
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0
    safety_keywords: bool = False


class _Gate(Struct):
    enabled: bool = False
    fail_on_regression: bool = False
    purpose: Purpose = "release"
    required_dimensions: list[str] = []


class _Validate(Struct):
    on_run: bool = True
    strict: bool = False


class _Reports(Struct):
    formats: list[str] = field(default_factory=lambda: ["md", "json", "html"])


class _Reliability(Struct):
    pass_k: _Count = 2


class _Calibration(Struct):
    label_field: str = "human_label"
    kappa_bar: Annotated[float, Meta(gt=0, le=1)] = 0.85
    report: str = ""


class _History(Struct):
    path: str = ""
    label: str = ""
    baseline: str = ""


class _Signing(Struct):
    key: str = ""
    public_key: str = ""


class _Attest(Struct):
    enabled: bool = False


class _Shape(Struct):
    version: Literal[1] = 1
    dataset: str = ""
    out_dir: str = "."
    judge: _Judge = field(default_factory=_Judge)
    gate: _Gate = field(default_factory=_Gate)
    validate: _Validate = field(default_factory=_Validate)
    thresholds: dict[str, Any] = {}
    budgets: Budgets = field(default_factory=Budgets)
    reports: _Reports = field(default_factory=_Reports)
    reliability: _Reliability = field(default_factory=_Reliability)
    calibration: _Calibration = field(default_factory=_Calibration)
    history: _History = field(default_factory=_History)
    signing: _Signing = field(default_factory=_Signing)
    attest: _Attest = field(default_factory=_Attest)


_DEFAULTS: Tree = to_builtins(_Shape())


class Config:
    def __init__(self, data: Mapping[str, Any] | None = None, path: Path | None = None) -> None:
        """`data` is merged over the defaults. Paths in it resolve from the folder of `path`."""
        self.path = path
        self._given = _merged({}, plain(data or {}, gaps=False))
        self.unknown_keys = list(_unknown(self._given, _DEFAULTS))
        try:
            self._data: Tree = to_builtins(convert(_known(self._given, _DEFAULTS), _Shape))
        except ValidationError as error:
            said, _, place = str(error).partition(" - at `$.")
            said = "only version 1 is known" if place == "version`" else said
            raise self._error(place.rstrip("`"), f"{said}. Correct it.") from None
        for name, rate in self._data["thresholds"].items():
            if not (is_number(rate) and 0 <= rate <= 1):
                raise self._error(f"thresholds.{name}", "must be from 0 to 1: write 90% as 0.9.")

    def __repr__(self) -> str:
        return f"Config({self._given!r}, path={self.path!r})"

    def get(self, key: str, default: Any = None) -> Any:
        """The value at a dotted key, such as "judge.provider"."""
        return deepcopy(lookup(self._data, key, lookup(self._given, key, default)))

    def given(self, key: str) -> Any:
        """The value if someone set it, else None."""
        return lookup(self._given, key, None)

    def place(self, key: str) -> Path | None:
        """A path that the config names."""
        written = self.get(key)
        return (self.path.parent if self.path else Path()) / Path(written).expanduser() if written else None

    def threshold(self, name: str) -> float | None:
        rate = self._data["thresholds"].get(name)
        return None if rate is None else float(rate)

    def scorer_options(self) -> Tree:
        return {"budgets": self.get("budgets"), "thresholds": self.get("thresholds")}

    def to_dict(self) -> Tree:
        return deepcopy(self._data)

    def overridden(self, values: Mapping[str, Any]) -> "Config":
        """A copy with the values at these dotted keys, leaving out those that are None."""
        tree = self._given
        for key, value in values.items():
            for part in reversed(key.split(".")):
                value = {part: value}
            tree = _merged(tree, value)
        return Config(tree, self.path)

    def with_arguments(
        self,
        judge_provider: str | None = None,
        judge_model: str | None = None,
        judge_panel: Sequence[str] | str | None = None,
        pass_k: int | None = None,
        thresholds: Mapping[str, float] | None = None,
        validate: bool | None = None,
        strict: bool | None = None,
        purpose: str | None = None,
        required_dimensions: Sequence[str] | None = None,
    ) -> "Config":
        """A copy with what `evaluate` or `jurat run` was told."""
        judge = {"provider": judge_provider, "model": judge_model, "panel": judge_panel}
        if judge_provider and self.get("judge.provider") not in ("auto", judge_provider):
            # Another provider's address, key and models are of no use to this one, and must not reach it.
            inherited = {"base_url": "", "api_key_env": "", "model": "", "panel": []}
            judge = inherited | {key: value for key, value in (_from_environment()["judge"] | judge).items() if value}
        if judge_model and not judge_panel:
            judge["panel"] = []
        gate = {"purpose": purpose, "required_dimensions": required_dimensions}
        given = {"judge": judge, "reliability.pass_k": pass_k, "thresholds": thresholds, "gate": gate}
        return self.overridden(given | {"validate": {"on_run": validate, "strict": strict}})

    def policy(self, options: Mapping[str, Any] | None = None, *, lenient: bool = False) -> Policy:
        """The terms for scoring. A release refuses an unknown key, unless it is `lenient`."""
        load_plugins()
        purpose, required = self.get("gate.purpose"), self.get("gate.required_dimensions")
        for key in self.unknown_keys if purpose == "release" and not lenient else ():
            parent, _, name = key.rpartition(".")
            raise self._error(key, f"unknown key. {suggest(name, lookup(_DEFAULTS, parent, _DEFAULTS))}")
        options = ({KEYWORDS: True} if self.get(f"judge.{KEYWORDS}") else {}) | dict(options or {})
        config = self.overridden({name: options.pop(name, None) for name in ("budgets", "thresholds")})
        for key in set(config.unknown_keys) - set(self.unknown_keys):
            raise self._error(key, "unknown key. Remove it from `options`.")
        thresholds = {name: float(rate) for name, rate in config.get("thresholds").items()}
        for key, names in (("thresholds", thresholds), ("gate.required_dimensions", required)):
            for name in set(names) - set(SCORERS):
                raise self._error(key, f'there is no dimension "{name}". {advice(name, list(SCORERS))}')
        strict = purpose == "release" if self.given("validate.strict") is None else self.get("validate.strict")
        budgets = convert(config.get("budgets"), Budgets)
        return Policy(budgets, thresholds, options, purpose, required, self.get("validate.on_run"), strict)

    def _error(self, key: str, message: str) -> ConfigError:
        return ConfigError(f"{self.path or 'config'}: {key}: {message}")


def load_config(path: str | Path | None = None, start: str | Path | None = None) -> Config:
    """The named file, else the first found from `start` upward, else the defaults. "none" reads no file."""
    if path is None:
        folder = Path(start or ".").resolve()
        places = (each / name for each in (folder, *folder.parents) for name in NAMES)
        path = next((each for each in places if os.path.isfile(each)), None)  # noqa: PTH113 (it never raises)
    if path is None or (isinstance(path, str) and path.lower() == "none"):
        return Config(_from_environment())
    return Config(_merged(_read(Path(path)), _from_environment()), Path(path).absolute())


def as_config(config: "Config | Mapping[str, Any] | str | Path | None") -> Config:
    if isinstance(config, Mapping):
        return Config(_merged(_from_environment(), dict(config)))
    return config if isinstance(config, Config) else load_config(config)


def variable(name: str) -> str | None:
    """The name of Jurat's variable, or else Assevra's, if one is set."""
    return next((each for each in (f"JURAT_{name}", f"ASSEVRA_{name}") if os.environ.get(each)), None)


def _from_environment() -> Tree:
    found = {key: variable(f"JUDGE_{key.upper()}") for key in ("provider", "model", "base_url")}
    return {"judge": {key: os.environ[name] for key, name in found.items() if name}}


def _read(path: Path) -> Tree:
    from jurat.spec import yamlfile

    try:
        value = yamlfile.parse(yamlfile.read_text(Path(), str(path)), str(path)).value
    except (PipelineError, ValueError) as error:
        raise ConfigError(str(error)) from None
    if not isinstance(value, dict | None):
        raise ConfigError(f"{path}: it must be a mapping of keys to values, such as `thresholds: {{pii: 1}}`.")
    return value or {}


def _merged(under: Tree, over: Mapping[str, Any]) -> Tree:
    """None stands for "not set", and hides nothing."""
    merged = dict(under)
    for key, value in over.items():
        if isinstance(value, Mapping):
            below = merged.get(key)
            if (inner := _merged(below if isinstance(below, dict) else {}, value)) or key not in merged:
                merged[key] = inner
        elif value is not None:
            merged[key] = value
    return merged


def _unknown(given: Tree, known: Tree, prefix: str = "") -> Iterator[str]:
    for key, value in given.items():
        if key not in known:
            yield prefix + key
        elif isinstance(value, dict) and isinstance(known[key], dict) and known[key]:
            yield from _unknown(value, known[key], f"{prefix}{key}.")


def _known(given: Any, known: Any) -> Any:
    if not (isinstance(given, dict) and isinstance(known, dict) and known):
        return given
    return {key: _known(value, known[key]) for key, value in given.items() if key in known}
