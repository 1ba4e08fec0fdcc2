# yaml-language-server: $schema=schema.json
# Train a tokenizer for a new chat model. The folder chat/ pads batches and applies its chat
# template in transformers with no edit; docs/models.md takes it from there.
vars:
  corpus: builtin:hindi
  vocab_size: 2000  # the sample is too small for this, so the run warns

stages:
  corpus:
    kind: load
    path: ${corpus}
  bpe:
    kind: train_bpe
    input: corpus
    vocab_size: ${vocab_size}
    pattern: qwen35  # keeps marks in their words, and llama.cpp has it too
  chat:
    kind: configure_tokenizer
    input: bpe
    special_tokens: ["<|begin_of_text|>", "<|im_start|>", "<|im_end|>", "<|pad|>"]
    reserved_tokens: 256
    pad_to_multiple_of: 128
    roles:
      bos: "<|begin_of_text|>"
      eos: "<|im_end|>"
      pad: "<|pad|>"
    chat_template: chatml.jinja
    model_max_length: 8192
