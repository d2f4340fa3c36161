# Triton 2.51 with its Python backend and ONNX Runtime, installed as the stack tests install it. x86-64 only.
FROM python:3.11.13-slim-bookworm

ARG ONNXRUNTIME=onnxruntime==1.32.0
COPY install.sh /install.sh
RUN apt-get update && apt-get install --yes --no-install-recommends libexpat1 && rm -r /var/lib/apt/lists \
    && bash /install.sh /opt/triton "$ONNXRUNTIME" \
    && useradd --uid 10001 --create-home stresswatch

USER 10001
ENTRYPOINT ["/opt/triton/tritonserver"]
