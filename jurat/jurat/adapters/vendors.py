"""Vendors that are reached through their OpenAI-compatible endpoints."""

import re
from typing import Annotated
from urllib.parse import quote, urlsplit

from pydantic import Field

from jurat.adapters.openai_compat import OpenAICompat


def _is_served_by(url: str, host: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" and bool(re.fullmatch(host, parts.netloc))


class Gemini(OpenAICompat, kind="gemini"):
    home = "https://generativelanguage.googleapis.com/v1beta/openai"
    home_key_env = "GEMINI_API_KEY"
    vendor = "google"


class Azure(OpenAICompat, kind="azure"):
    """`model` is the deployment's name. An `api-version` in the endpoint selects the older form."""

    home = ""
    home_key_env = "AZURE_OPENAI_API_KEY"
    vendor = "azure"

    def base_url(self) -> str:
        base = urlsplit(self.endpoint or "")
        if not self.endpoint or base.path.strip("/"):
            return self.endpoint or ""
        older = f"/openai/deployments/{quote(str(self.model), safe='')}"
        return base._replace(path=older if "api-version=" in base.query else "/openai/v1").geturl()

    def is_home(self) -> bool:
        return _is_served_by(self.base_url(), r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com")

    def headers(self, key: str) -> dict[str, str]:
        return {"api-key": key} if key and "/deployments/" in self.url else super().headers(key)


class Bedrock(OpenAICompat, kind="bedrock"):
    home = ""
    home_key_env = "AWS_BEARER_TOKEN_BEDROCK"
    vendor = "aws"

    region: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")] | None = None

    def base_url(self) -> str:
        return self.endpoint or (
            f"https://bedrock-runtime.{self.region}.amazonaws.com/openai/v1" if self.region else ""
        )

    def is_home(self) -> bool:
        region = r"[a-z]{2}(-[a-z]+)+-\d"
        return _is_served_by(
            self.base_url(), rf"bedrock-(runtime\.{region}\.amazonaws\.com|mantle\.{region}\.api\.aws)"
        )
