"""Keeping a model's reasoning out of its answer."""

from jurat.results import Answer

_OPEN, _CLOSE = "<think>", "</think>"


def set_reasoning_apart(answer: Answer) -> Answer:
    """Move a leading think block to `reasoning`. A block that never closes leaves no answer."""
    text = answer.text or ""
    if "think>" not in text:
        return answer
    thought, closed, rest = text.partition(_CLOSE)
    opened = thought.lstrip().startswith(_OPEN)
    # Some chat templates open the block in the prompt, so that only its end is in the reply.
    # Then the tag has a line to itself, unlike one that the answer merely mentions.
    if opened or (closed and _OPEN not in thought and thought[-1:] in "\n" and rest[:1] in "\n"):
        answer.reasoning = thought.strip().removeprefix(_OPEN).strip() or answer.reasoning
        answer.text = rest.lstrip() if closed else None
        if not closed and answer.error is None:
            answer.outcome, answer.error = "truncated", "the reply ended inside its reasoning, with no answer"
    return answer
