# A corpus without the usual suite of benchmarks. These addresses were not run, so check each one, and its fields,
# with `corpus plan`. Add @revision after a data set's name to pin it.
name: decontaminated
output: build/decontaminated
seed: 1
sources:
  - {name: web, files: data/web/*.parquet}
# In `fields`, the question comes first, and then its choices or its answer. Leave out the right choice's label.
# With `action: report`, a screen lists its matches and removes nothing.
screen:
  - name: mmlu
    files: hf://datasets/cais/mmlu/all/test-*.parquet
    fields: [question, choices]
  - name: arc
    files: hf://datasets/allenai/ai2_arc/ARC-*/test-*.parquet
    fields: [question, choices.text]
  # These three are scored on their validation sets, since their test sets have no public labels.
  - name: hellaswag
    files: hf://datasets/Rowan/hellaswag/data/validation-*.parquet
    fields: [ctx, endings]
  - name: piqa
    files: hf://datasets/baber/piqa/*validation*.parquet
    fields: [goal, sol1, sol2]
  - name: winogrande
    files: hf://datasets/allenai/winogrande/winogrande_xl/validation-*.parquet
    fields: [sentence, option1, option2]
  - name: gsm8k
    files: hf://datasets/openai/gsm8k/main/test-*.parquet
    fields: [question, answer]
  - name: math
    files: hf://datasets/EleutherAI/hendrycks_math/*/test-*.parquet
    fields: [problem, solution]
  - name: humaneval
    files: hf://datasets/openai/openai_humaneval/openai_humaneval/test-*.parquet
    fields: [prompt, canonical_solution]
  - name: mbpp
    files: hf://datasets/google-research-datasets/mbpp/full/test-*.parquet
    fields: [text, code]
dedup: {exact: true, near: true}
outputs:
  - {format: documents}
