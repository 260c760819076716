"""`Judge` and `Panel`: a judge that is built ahead, or from the config."""

import asyncio
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from jurat.errors import ConfigError
from jurat.judges.freeform import Reply, combine, describe_panel, read_reply
from jurat.registry import advice, load_plugins
from jurat.results import Spend, failed
from jurat.sdk.config import Config, variable

if TYPE_CHECKING:
    from jurat.adapters import Target
    from jurat.calls.endpoint import Endpoint
    from jurat.calls.network import Network

ALIASES = {"openai": "openai_compat", "local": "openai_compat"}
NO_PROVIDER = ("auto", "none")
_DETAILS = ("base_url", "api_key_env", "max_tokens", "temperature")


class Judge:
    """A model at a provider, or `complete`: a function from a prompt to text."""

    def __init__(
        self,
        model: str = "",
        complete: Callable[[str], Any] | None = None,
        provider: str = "",
        *,
        base_url: str = "",
        api_key_env: str = "",
        max_tokens: int | None = None,
        temperature: float | None = None,
        limits: dict[str, float] | None = None,
    ) -> None:
        from jurat.adapters.provided import Provided
        from jurat.spec.pipeline import read_judge

        if complete is None and not provider:
            provider, model = _split(model, "local" if base_url else "")
        self.model, self.provider = model or provider or "custom", provider or "custom"
        params = {"max_tokens": max_tokens, "temperature": temperature}
        # Only what the user set is sent: some models refuse a temperature.
        given = {"params": {name: value for name, value in params.items() if value is not None}, "limits": limits}
        given |= {"model": model, "endpoint": base_url, "key_env": api_key_env}  # type: ignore[dict-item]
        self.settings: dict[str, Any] = {key: value for key, value in given.items() if value}
        self._endpoint: tuple[Network, Endpoint] | None = None
        if complete is None:
            self.settings = _for_provider(provider, self.settings)
            try:
                self.target: Target = read_judge(self.settings)
            except ValueError as error:
                place = ".".join(map(str, getattr(error, "location", ()))).replace("endpoint", "base_url")
                raise ConfigError(f"judge.{place.replace('key_env', 'api_key_env')}: {error}") from None
        else:
            self.target = Provided(adapter="function", **self.settings)
            self.target._factory = lambda model, options: complete

    def __repr__(self) -> str:
        return f"Judge({self.model!r}, provider={self.provider!r})"

    def score_json(self, prompt: str) -> Reply:
        """Ask it, with retries. Gives the JSON object in its reply, or {"_parse_error": why}."""
        from jurat.sdk.loop import submit

        return submit(lambda network: self.reply(prompt, network)).result()

    async def reply(self, prompt: str, network: "Network") -> Reply:
        from jurat.adapters.base import Ask
        from jurat.calls.endpoint import Endpoint, Terms
        from jurat.calls.faults import Halted

        if self._endpoint is None or self._endpoint[0] is not network:
            self._endpoint = network, Endpoint(self.target, None, network, Terms())
        try:
            return read_reply(await self._endpoint[1].ask(Ask(prompt), Spend()))
        except Halted as halt:
            return read_reply(failed(str(halt)))

    def rest(self) -> None:
        """Forget a halt, and stop holding a place in the shared limits."""
        if self._endpoint:
            from jurat.sdk.loop import submit

            async def leave(network: "Network") -> None:
                network.leave([endpoint])

            endpoint, self._endpoint = self._endpoint[1], None
            submit(leave)


class Panel:
    """Several judges, whose majority decides. Each is a `Judge`, a "provider:model", or has `score_json`."""

    def __init__(self, models: Sequence[Any] = (), judges: Sequence[Any] = (), provider: str = "") -> None:
        self.judges = [
            _as_judge(each, provider) for each in judges or ([models] if isinstance(models, str) else models)
        ]
        if not self.judges:
            raise ConfigError("A panel needs at least one judge.")
        self.models = [judge.model for judge in self.judges]
        self.model, self.provider = describe_panel([(judge.provider, judge.model) for judge in self.judges])

    def __repr__(self) -> str:
        return f"Panel({self.judges!r})"

    @classmethod
    def of(cls, judge: Any) -> "Panel":
        return judge if isinstance(judge, Panel) else cls(judge if isinstance(judge, list | tuple) else [judge])

    @property
    def is_mock(self) -> bool:
        return any(judge.provider == "mock" for judge in self.judges)

    @property
    def seats(self) -> dict[str, Judge]:
        """The judges, under the names that a pipeline gives them."""
        seats: dict[str, Judge] = {}
        for number, judge in enumerate(self.judges, 1):
            name = f"{judge.provider}:{judge.model}"[:190]
            seats[f"{name} #{number}" if name in seats else name] = judge
        return seats

    def score_json(self, prompt: str) -> Reply:
        from jurat.sdk.loop import submit

        async def ask(network: "Network") -> list[Reply]:
            return await asyncio.gather(*(judge.reply(prompt, network) for judge in self.judges))

        return combine(list(self.seats), submit(ask).result())


def _as_judge(given: Any, provider: str) -> Judge:
    if isinstance(given, Judge):
        return given
    if isinstance(given, str):
        provider, model = _split(given, provider)
        return Judge(model, provider=provider)
    if not callable(complete := getattr(given, "score_json", given)):
        raise ConfigError("A judge must be a Judge, a Panel, a function, or an object with `score_json`.")
    return Judge(str(getattr(given, "model", "") or ""), complete, str(getattr(given, "provider", "") or ""))


def _providers() -> list[str]:
    from jurat.adapters import ADAPTERS

    load_plugins()
    return [*ALIASES, *(name for name, kind in ADAPTERS.items() if kind.judges and not kind.embeds)]


def _split(entry: str, default: str) -> tuple[str, str]:
    """The provider and the model. A model's own name may hold a colon, as llama3:8b does."""
    prefix, colon, rest = entry.strip().partition(":")
    if prefix in _providers() and (colon or prefix == "mock"):
        return prefix, rest
    if default in ("", *NO_PROVIDER):
        raise ConfigError(f'judge.provider: say who serves "{entry}". A key in the environment never chooses one.')
    return default, entry.strip()


def _for_provider(provider: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The judge as a pipeline spells it."""
    from jurat.adapters import ADAPTERS

    if provider not in (known := _providers()):
        raise ConfigError(f'judge.provider: there is no provider "{provider}". {advice(provider, known)}')
    found: dict[str, Any] = {"provider": provider if provider in ADAPTERS else ALIASES[provider]}
    if provider == "local" and provider not in ADAPTERS:
        if "endpoint" not in settings:
            raise ConfigError("judge.base_url: the local provider needs it, such as http://127.0.0.1:11434/v1.")
        found["key_env"] = variable("JUDGE_API_KEY")
    elif provider == "openai" and provider not in ADAPTERS and "max_tokens" in settings.get("params", ()):
        settings["params"]["max_completion_tokens"] = settings["params"].pop("max_tokens")
    elif provider == "azure" and (host := os.environ.get("AZURE_OPENAI_ENDPOINT")):
        version = os.environ.get("AZURE_OPENAI_API_VERSION")
        found["endpoint"] = f"{host}?api-version={version}" if version else host
    elif provider == "bedrock" and "region" in ADAPTERS[provider].model_fields:
        found["region"] = os.environ.get("AWS_REGION")
    return {key: value for key, value in found.items() if value} | settings


def panel_of(config: Config) -> Panel | None:
    provider, model, entries = (config.get(f"judge.{key}") for key in ("provider", "model", "panel"))
    entries = [each for each in (entries.split(",") if isinstance(entries, str) else entries) if each.strip()]
    if provider == "none" or (provider == "auto" and not (model or entries or config.get("judge.base_url"))):
        return None
    provider = "local" if provider == "auto" and config.get("judge.base_url") else provider
    seats = [_split(each, provider) for each in entries] or [
        _split(model, "") if provider == "auto" else (provider, model)
    ]
    details = {key: value for key in _DETAILS if (value := config.given(f"judge.{key}")) not in (None, "")}
    # The address and the key are those of the config's own provider, and go to no other.
    elsewhere = {key: value for key, value in details.items() if key not in ("base_url", "api_key_env")}
    provider = seats[0][0] if provider == "auto" and len({name for name, _ in seats}) == 1 else provider
    return Panel([Judge(model, provider=name, **(details if name == provider else elsewhere)) for name, model in seats])
