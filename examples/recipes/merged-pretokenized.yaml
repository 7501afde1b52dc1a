# Seven pretokenized data sets merged into Parquet shards, as in Ba2han/merged_pretraining_2704.
# The interleaving follows the seed, so a second build gives the same files.
name: merged
output: build/merged
seed: 2704
sources:
  - name: tokenized-corpus-0903
    files: hf://datasets/Ba2han/tokenized-corpus-0903/data/train-*.parquet
    token_ids: input_ids
  - name: warmup_turmix
    files: hf://datasets/Ba2han/warmup_turmix/data/train-*.parquet
    token_ids: input_ids
  - name: mixed_corpus-2303
    files: hf://datasets/Ba2han/mixed_corpus-2303/data/train-*.parquet
    token_ids: input_ids
  - name: English_mix-tokenized
    files: hf://datasets/Ba2han/English_mix-tokenized/data/train-*.parquet
    token_ids: input_ids
  - name: forumsoh_tokenized
    files: hf://datasets/Ba2han/forumsoh_tokenized/data/train-*.parquet
    token_ids: input_ids
  - name: 3_5b-tokens
    files: hf://datasets/Ba2han/3.5b-tokens/data/train-*.parquet
    token_ids: input_ids
  - name: long-corpus
    files: hf://datasets/Ba2han/long-corpus/data/train-*.parquet
    token_ids: input_ids
outputs:
  - {format: parquet, dtype: uint32, rows_per_shard: 250_000}
