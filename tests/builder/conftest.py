import pytest

from jurat.spec import yamlfile
from tests.support.builder import Script


@pytest.fixture
def script(provider):
    return Script(provider)


@pytest.fixture
def generate(client, script, provider, tmp_path, monkeypatch):
    """Write the requirements, build, and give the report on each by its id."""
    monkeypatch.chdir(tmp_path)

    def generate(*requirements, **options):
        if requirements:
            (tmp_path / "requirements.md").write_text("".join(f"- {each}\n" for each in requirements))
        defaults = {} if (tmp_path / "jurat.yaml").exists() else {"target": provider.target()} | ({} if options.get("offline") else {"judge": script.model})  # fmt: skip
        generate.build = client.generate(**defaults | options)
        return {each["id"]: each for each in generate.build["result"]["report"]["requirements"]}

    generate.pipeline = lambda: yamlfile.parse((tmp_path / "jurat.yaml").read_text(), "jurat.yaml").value
    return generate
