# For a GPU:  docker build -t pinose .
# For a CPU:  docker build -t pinose --build-arg DEVICE=cpu .
# It listens on every address, so it starts only with PINOSE_API_KEY, or with PINOSE_NO_API_KEY=1.
FROM python:3.12-slim AS build

ARG DEVICE=gpu
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/pinose/bin:$PATH

# The CPU kernels are C with OpenMP. Only this stage has a compiler.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev

# The lock file is used as constraints, so that the CPU build leaves out the CUDA libraries that it also pins.
# PyPI's torch brings those with it, so a GPU host needs only a driver.
COPY requirements.lock /src/
RUN python -m venv /opt/pinose \
    && if [ "$DEVICE" = cpu ]; then \
         pip install -c /src/requirements.lock --no-deps --index-url https://download.pytorch.org/whl/cpu torch; \
       else pip install -c /src/requirements.lock torch; fi

COPY . /src
RUN pip install -c /src/requirements.lock "/src[otel]"

FROM python:3.12-slim

ENV PATH=/opt/pinose/bin:$PATH HF_HOME=/models PINOSE_WEIGHT_CACHE=/models/pinose PINOSE_HOST=0.0.0.0 PINOSE_PORT=8000

RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 pinose && install -d -o pinose /models
COPY --from=build /opt/pinose /opt/pinose

USER 1000
VOLUME /models
EXPOSE 8000
# The first start downloads the model. Failures in the start period do not count.
# http.client, unlike urllib, ignores HTTP_PROXY.
HEALTHCHECK --start-period=15m --interval=15s --timeout=5s \
    CMD python -c "import http.client, os, sys; \
server = http.client.HTTPConnection('127.0.0.1', int(os.environ['PINOSE_PORT'])); \
server.request('GET', '/readyz'); sys.exit(server.getresponse().status != 200)"
ENTRYPOINT ["pinose"]
CMD ["serve"]
