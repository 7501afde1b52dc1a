# One text file, cleaned and written as flat tokens.
name: demo_text
output: build/demo_text
seed: 1
partitions: 1
sources:
  - {name: lines, files: data/dataset.txt, separator: line}
clean: {repair: true, normalize: NFC, control_chars: true, keyboard_mash: true, min_chars: 20}
dedup: {exact: true}
tokenizer: {train: bpe, vocab_size: 4096}
outputs:
  - {format: flat, dtype: int32, gzip: true}
