# A folder of repositories to a corpus of written source code, without keys, addresses or licence headers.
name: code
output: build/code
seed: 1
partitions: 8
sources:
  - name: repositories
    files: repositories  # each file is a document, and each folder in here is a group
    separator: file
    steps:
      - line_ends
      - code_quality     # drops minified and generated files, and encoded data
      - secrets
      - pii
# screen:
#   - {files: HumanEval.jsonl.gz, fields: [prompt, canonical_solution]}
dedup:
  exact: true
  near: true
  # Long paragraphs only, since short lines recur in sound code.
  lines: {unit: paragraph, min_chars: 300, min_documents: 50}
tokenizer: {load: openai-community/gpt2}  # with 20 MB of code or more, {train: bpe} gives far fewer tokens
# split: {validation: 10e6, test: 10e6}   # tokens, in whole repositories
outputs:
  - {format: megatron}
