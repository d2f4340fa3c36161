# The workers, the trainer, the console and the writer of Triton's repository. Built from the repository's root.
FROM python:3.11.13-slim-bookworm

COPY . /source
# PyPI's torch is a CUDA build of several GB.
RUN pip install --no-cache-dir --constraint /source/constraints.txt --no-deps \
        --index-url https://download.pytorch.org/whl/cpu torch \
    && pip install --no-cache-dir --constraint /source/constraints.txt '/source[train,stack]' \
    && useradd --uid 10001 --create-home stresswatch \
    && install --directory --owner stresswatch /data /models

USER 10001
WORKDIR /data
ENV HF_HOME=/data/hub
ENTRYPOINT ["stresswatch"]
