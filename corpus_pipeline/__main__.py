from corpus_pipeline.cli.main import main

main()
