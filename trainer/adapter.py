"""Low-rank adapters: what training adds to a hub encoder, small enough to ship."""

from pathlib import Path

from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from trainer.network import Network

FILE = "adapter.safetensors"
_UNITS = "units"


def attach(network: Network, rank: int) -> None:
    """Freeze the encoder, and put a trainable adapter beside each of its linear maps."""
    config = LoraConfig(r=rank, lora_alpha=rank, target_modules=["query", "key", "value", "dense"])
    inject_adapter_in_model(config, network.encoder)
    for module in network.modules():
        if isinstance(module, LoraLayer):
            module.cast_input_dtype_enabled = False  # Mixed precision would only cast it back.


def save(network: Network, folder: Path) -> None:
    """Write the adapter, in half precision, the biases and heads, and the encoder that they go on."""
    learnt = {
        name: parameter.detach().half() if "lora_" in name else parameter.detach()
        for name, parameter in network.named_parameters()
        if "lora_" in name or name.endswith("output.dense.base_layer.bias") or not name.startswith("encoder.")
    }
    learnt[_UNITS] = network.units
    folder.mkdir(parents=True, exist_ok=True)
    save_file(learnt, folder / FILE, {"base": str(network.encoder.name_or_path)})


def resume(folder: Path) -> Network:
    """The base encoder, downloaded if need be, with the folder's adapter attached, to train on."""
    with safe_open(folder / FILE, "pt") as file:
        network = Network.from_pretrained(file.metadata()["base"])
    learnt = load_file(folder / FILE)
    network.keep_units(learnt.pop(_UNITS, network.units))
    attach(network, next(len(tensor) for name, tensor in learnt.items() if "lora_A" in name))
    network.load_state_dict(network.state_dict() | learnt)
    return network


def load(folder: Path) -> Network:
    """The base encoder with the folder's adapter merged in: a plain network."""
    network = resume(folder)
    for name, module in list(network.named_modules()):
        if isinstance(module, LoraLayer):
            module.merge()
            network.set_submodule(name, module.get_base_layer())
    return network.requires_grad_().eval()
