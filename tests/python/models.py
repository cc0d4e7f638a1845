"""Small models with random weights, and a step of each."""

import gputime
import torch

from tests.python.common import ON_CUDA

DEVICE = "cuda" if ON_CUDA else "cpu"


def build(name):
    """The model, and a function that gives its loss."""
    torch.manual_seed(0)
    if name == "resnet":
        from torchvision.models import resnet18

        images = torch.randn(2, 3, 64, 64, device=DEVICE)
        return resnet18().to(DEVICE), lambda model: model(images).square().mean()
    import transformers

    sizes = {"vocab_size": 100, "bos_token_id": 1, "eos_token_id": 2, "use_cache": False}
    sizes |= {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
    if name == "gpt2":
        config = transformers.GPT2Config(**sizes)
    else:
        config = transformers.LlamaConfig(intermediate_size=64, **sizes)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    tokens = torch.randint(100, (2, 16), device=DEVICE)
    return model.to(DEVICE).train(), lambda model: model(tokens, labels=tokens).loss


def step(model, loss_of):
    """The loss and the gradients."""
    torch.manual_seed(1)
    model.zero_grad()
    with gputime.region("forward"):
        loss = loss_of(model)
    with gputime.region("backward"):
        loss.backward()
    return [loss.detach(), *(weights.grad.clone() for weights in model.parameters())]
