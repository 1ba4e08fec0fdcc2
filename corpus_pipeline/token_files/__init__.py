"""Reading and writing token files: Megatron's, nanoGPT's and llm.c's.

`formats/` knows each format's bytes, and `write/` turns a corpus into such files. To read them,
`paths` finds the files that a user named, `reader` maps each as a `TokenDataset`, and `inspection`
summarises them. `mapping` handles arrays that are larger than memory.
"""
