"""OpenAI's embeddings API, and the servers that speak it. Its answer is the vectors, as JSON."""

from typing import Any

from jurat.adapters.chat import Chat
from jurat.adapters.openai_compat import OpenAICompat
from jurat.adapters.replies import read_usage
from jurat.jsonio import as_text, is_number
from jurat.results import Answer, Messages


class Embeddings(Chat, kind="embeddings"):
    embeds = True
    home = OpenAICompat.home
    home_key_env = OpenAICompat.home_key_env
    vendor = OpenAICompat.vendor
    path = "/embeddings"

    def body(self, messages: Messages, schema: object, *, force: bool) -> dict[str, Any]:
        texts = [message["content"] for message in messages]
        return {"model": self.model, "input": texts, **self.sent, "encoding_format": "float"}

    def read(self, reply: dict[str, Any]) -> Answer:
        vectors = [each["embedding"] for each in reply["data"]]
        if not all(all(map(is_number, vector)) for vector in vectors):
            raise TypeError
        if usage := read_usage(reply.get("usage")):
            usage.output_tokens = 0
        return Answer(as_text(vectors), usage=usage)

    def expected_output(self) -> int:
        return 1
