#!/usr/bin/env bash
# Installs the Triton server of NVIDIA's nvidia-pytriton wheel into the folder $1, as $1/tritonserver.
# The Triton image and the stack tests both use this. $2 replaces the ONNX Runtime package, for a GPU.
set -euo pipefail
home=$(realpath -m "$1")
"${PYTHON:-python3.11}" -m venv "$home"
pip=("$home/bin/pip" install --quiet --disable-pip-version-check --no-cache-dir --no-compile)
# With NumPy 2 the Python backend returns empty tensors.
"${pip[@]}" 'numpy==1.26.4' "${2:-onnxruntime==1.32.0}"
"${pip[@]}" --no-deps 'nvidia-pytriton==0.7.0'

packages=$home/lib/python3.11/site-packages
server=$packages/pytriton/tritonserver
cp "$server/python_backend_stubs/3.11/triton_python_backend_stub" "$server/backends/python/"
library=$("$home/bin/python" -c 'import sysconfig; print(sysconfig.get_config_var("LIBDIR"))')

cat > "$home/tritonserver" <<END
#!/bin/sh
export PATH="$home/bin:\$PATH" LD_LIBRARY_PATH="$library:$packages/nvidia_pytriton.libs:\${LD_LIBRARY_PATH:-/usr/lib}"
exec "$server/bin/tritonserver" --backend-directory "$server/backends" "\$@"
END
chmod +x "$home/tritonserver"
