"""One call to each target and judge of a pipeline, to see that it answers."""

import asyncio
from typing import Any

from jurat.adapters.base import Ask, Target
from jurat.adapters.recorded import Recorded
from jurat.calls.endpoint import Endpoint, Terms
from jurat.calls.faults import Halted
from jurat.calls.network import Network
from jurat.errors import clip
from jurat.judges.prompt import Brief
from jurat.judges.quotes import Quotable
from jurat.judges.rubric import Rubric
from jurat.judges.vote import cast_vote
from jurat.results import Answer, Spend, failed
from jurat.spec.cases import Case
from jurat.spec.plan import Plan, target_label


async def ping(plan: Plan, case: Case, terms: Terms, network: Network) -> list[dict[str, Any]]:
    """Targets get the case, and judges a trivial rubric. Nothing is retried or stored."""
    brief = Brief(Rubric.read("The answer is a greeting."))
    asks = {target_label(target.base): next(case.asks(target)) for target in reversed(plan.targets)}

    async def one(label: str, spec: Target) -> dict[str, Any]:
        ask = asks.get(label) or Ask(brief.messages({"answer": "Hello."}), schema=brief.schema)
        if isinstance(spec, Recorded):
            answer = case.recorded(spec)
        else:
            answer = await _call(Endpoint(spec, terms.prices.get(label), network, terms), ask, network)
        error = answer.error
        if (
            label not in asks
            and not spec.embeds
            and (vote := cast_vote(label, brief, [answer], Quotable(Answer("Hello.")), None)).status == "ERROR"
        ):
            error = vote.detail
        facts = {name: getattr(answer, name) for name in ("model", "latency_ms", "usage", "cost_usd")}
        return {
            "name": label,
            "ok": error is None,
            "error": error,
            "output": answer.text and clip(answer.text, 500),
            **facts,
        }

    return await asyncio.gather(*(one(label, spec) for label, spec in plan.endpoints.items()))


async def _call(endpoint: Endpoint, ask: Ask, network: Network) -> Answer:
    try:
        return await endpoint.ask(ask, Spend())
    except Halted as halt:
        return failed(str(halt))
    except Exception as error:  # a plugin's own
        return failed(f"{type(error).__name__}: {error}")
    finally:
        network.leave([endpoint])
        await endpoint.close()
