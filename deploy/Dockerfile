FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/jurat && /opt/jurat/bin/pip install --no-cache-dir -c /source/requirements.lock "/source[parquet]"

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home jurat && install -d -o jurat /var/lib/jurat
COPY --from=build /opt/jurat /opt/jurat
ENV PATH=/opt/jurat/bin:$PATH
USER 10001
CMD ["jurat", "--help"]
