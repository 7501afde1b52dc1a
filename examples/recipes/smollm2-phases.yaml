# Continues SmolLM2 on your documents, replay text and chats. docs/continued-pretraining.md explains it.
name: continued
sources:
  - {name: manuals, files: manuals}
  - {name: replay, files: replay/*.parquet, group: {host: url}, keep: [score]}
  - {name: chats, files: chats/*.jsonl, text: messages, chat: {template: tokenizer, loss: assistant}}
dedup: {exact: true, near: true}
corpus_steps:
  - rank: {column: score, sources: [replay]}   # adds score_rank
tokenizer: {load: HuggingFaceTB/SmolLM2-135M-Instruct, eos: "<|endoftext|>"}
phases:
  - {name: main, tokens: 400_000, shares: {manuals: 0.4, replay: 0.6}, max_repeat: 4}
  - {name: long, where: source = 'manuals' AND tokens >= 2048, max_repeat: 4}
  - name: anneal
    tokens: 50_000
    where: score_rank >= 0.8 OR source <> 'replay'
    shares: {manuals: 0.3, replay: 0.3, chats: 0.4}
    max_repeat: 4
split: {validation: 10_000}
outputs:
  - {format: parquet, pack: {length: 2048, method: best-fit}, labels: true}
  - {format: megatron}
