"""Reading and writing token files: Megatron's, nanoGPT's, llm.c's and Parquet.

`formats/` knows each format's bytes, and `write/` turns a corpus into such files. To read them,
`paths` finds the files that a user named, `reader` maps each as a `TokenDataset`, and `inspection`
summarises them, with origins from the `document_index`.
`mapping` handles arrays that are larger than memory.
"""
