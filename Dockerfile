# For a GPU:  docker build -t pinose .
# For a CPU:  docker build -t pinose --build-arg DEVICE=cpu .
FROM python:3.12-slim

ARG DEVICE=gpu
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/pinose/bin:$PATH HF_HOME=/models PINOSE_HOST=0.0.0.0 PINOSE_PORT=8000

# PyPI's torch brings its own CUDA libraries, so the host needs only a driver. The CPU build is far smaller.
RUN python -m venv /opt/pinose \
    && if [ "$DEVICE" = cpu ]; then pip install torch --index-url https://download.pytorch.org/whl/cpu; \
       else pip install torch; fi

COPY pyproject.toml README.md LICENSE NOTICE /src/
COPY pinose /src/pinose
COPY models /src/models
COPY offline /src/offline
COPY service /src/service
RUN pip install /src && useradd --create-home --uid 1000 pinose && install -d -o pinose /models

USER 1000
VOLUME /models
EXPOSE 8000
# The first start downloads the model. Failures in the start period do not count.
HEALTHCHECK --start-period=15m --interval=15s --timeout=5s \
    CMD python -c "import os, urllib.request as web; web.urlopen('http://127.0.0.1:%s/readyz' % os.environ['PINOSE_PORT'])"
ENTRYPOINT ["pinose"]
CMD ["serve"]
