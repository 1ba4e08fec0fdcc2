"""Tokenizers: reading their files, training them, and encoding with them.

`formats/` converts any supported file into a tokenizer.json, whose content is a `spec.Spec`.
`encoders/` turns a spec and documents into ids, and `vocabulary` says what each id stands for.
`byte_bpe.ByteBpe` is the editable form of a byte-level spec: `training/` adds tokens to it, and
`formats/` exports it for other tools.
"""
