# The cramming project's corpus: filtered Pile text, packed into rows of 128 tokens, short sentences first.
name: cramming_pile
output: build/cramming_pile
seed: 233
sources:
  - name: pile
    files: pile/train/*.jsonl.zst  # your copy of The Pile: 00.jsonl.zst to 29.jsonl.zst
    max_documents: 16e6            # the first records, in file order
    # join: {entries: 16, separator: ""}  # for a source of single sentences
# steps: [entities]  # off in the published corpus
clean:
  # Drops text that takes a token or more per four characters. The cutoff belongs to this tokenizer.
  trash: {cutoff: 0.25, tokenizer: albert/albert-base-v2}
# dedup: {substring: {min_bytes: 75}}  # off in the published corpus
tokenizer:
  train: wordpiece
  vocab_size: 32768
  normalizer: {force_lowercase: true, strip_accents: true, force_english_keyboard: true, whitespace_escape: false}
  cls: false
  sep: true
outputs:
  - format: parquet
    dtype: int32
    pack: {length: 128, order: sentence-length-curriculum, max_rows: 85e6}
