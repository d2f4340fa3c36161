# Triton on NVIDIA GPUs: docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up --detach --build
services:
  models:
    command: [triton, /models, --follow, --gpu, --instances, "${TRITON_INSTANCES:-2}"]

  triton:
    build:
      args:
        ONNXRUNTIME: onnxruntime-gpu[cuda,cudnn]==1.32.0
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
