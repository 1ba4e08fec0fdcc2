"""Tokenizers: reading their files, training them, and encoding with them.

`files` finds a tokenizer's files, and `formats/` reads them into a `bundle.Bundle`: the content of
a tokenizer.json (`spec`) with its roles and chat templates (`config`), and any SentencePiece model
(`model_proto`). `api.Tokenizer` is the public wrapper around one.
`encoders/` turns a spec and documents into ids, and `vocabulary` says what each id stands for.
`editable_bpe.Bpe` is the editable form of a BPE, as `byte_bpe` or as `character_bpe` in
SentencePiece's style, whose steps `metaspace` describes. `training/` adds tokens to it, `pruning`
removes some, and `formats/` exports it for other tools.
"""
