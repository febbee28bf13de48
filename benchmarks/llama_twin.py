"""The trial's decoder as transformers' `LlamaForCausalLM`, with the same weights."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

from tokbench.neural import decoder


def llama_twin(model: decoder.Transformer) -> LlamaForCausalLM:
    vocab_size, width = model.output.shape
    head_width = decoder.head_width(width)
    config = LlamaConfig(
        vocab_size=vocab_size,
        hidden_size=width,
        intermediate_size=decoder.hidden_width(width),
        num_hidden_layers=len(model.layers),
        num_attention_heads=width // head_width,
        rms_norm_eps=decoder.NORM_EPSILON,
        rope_parameters={"rope_type": "default", "rope_theta": decoder.ROTARY_BASE},
        use_cache=False,
    )
    llama = LlamaForCausalLM(config)
    llama.lm_head = torch.nn.Linear(width, vocab_size)  # Llama's own has no bias.
    weights = {
        "model.embed_tokens.weight": model.embeddings,
        "model.norm.weight": model.final_norm,
        "lm_head.weight": model.output,
        "lm_head.bias": model.output_bias,
    }
    for index, layer in enumerate(model.layers):
        # Ours rotates neighbouring coordinates together, and Llama each with its twin in the other half.
        halves = layer.query_key.view(-1, head_width // 2, 2, width).transpose(1, 2)
        query, key = halves.reshape(2, width, width)
        own = {
            "input_layernorm": layer.attention_norm,
            "self_attn.q_proj": query,
            "self_attn.k_proj": key,
            "self_attn.v_proj": layer.value,
            "self_attn.o_proj": layer.attention_out,
            "post_attention_layernorm": layer.feed_forward_norm,
            "mlp.gate_proj": layer.gate,
            "mlp.up_proj": layer.up,
            "mlp.down_proj": layer.down,
        }
        weights |= {f"model.layers.{index}.{name}.weight": weight for name, weight in own.items()}
    llama.load_state_dict(weights)
    return llama
