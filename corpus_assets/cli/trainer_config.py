"""Defines the `corpus trainer-config` command."""

from pathlib import Path

import click

from corpus_assets.cli import options
from corpus_assets.errors import CorpusError
from corpus_assets.runtime.places import stored
from corpus_assets.runtime.terminal_text import printable, printable_lines


@click.command("trainer-config")
@click.argument("release", type=options.PLACE)
@click.option("--trainer", type=click.Choice(["megatron", "nemo"]), help="Print only this trainer's settings.")
@click.option("--phase", help="Print only this phase's settings.")
@click.option("--seq-length", type=click.IntRange(min=1), default=2048, show_default=True)
@click.option("--cache", type=options.PATH, help="For the trainer's sample indexes; by default under ~/.cache.")
@click.option("--weighted", is_flag=True, help="Weight the train shards, which training for over one epoch needs.")
@click.option("--small", is_flag=True, help="Validate on validation-small.")
@click.option("--full-validation", is_flag=True, help="Leave validation unweighted, for Megatron's flag of this name.")
def trainer_config(
    release: Path,
    trainer: str | None,
    phase: str | None,
    seq_length: int,
    cache: Path | None,
    weighted: bool,
    small: bool,
    full_validation: bool,
) -> None:
    """Print the data settings for Megatron-LM and NeMo AutoModel."""
    from corpus_assets.commands import trainer_config as config
    from corpus_assets.release.folder import ReleaseFolder
    from corpus_assets.settings import suggestion

    if stored(release):
        raise CorpusError(f"{release}: a trainer maps its files from a disk; copy the release there, and name the copy")
    opened = ReleaseFolder.open(release)
    cache = (cache or config.default_cache(opened)).resolve()
    if cache.is_relative_to(opened.folder):
        raise CorpusError(f"--cache: {cache} lies inside the release, which must not change; choose another folder")
    # Megatron draws new heldout samples for each evaluation of a run. NeMo reads one epoch, and refuses weights.
    for_nemo = ["train"] if weighted else []
    for_megatron = [*for_nemo, "test"]
    if not full_validation:
        for_megatron.append("validation")
    phases: list[str | None] = [*opened.manifest.phase_names]
    if phase and phase not in phases:
        raise CorpusError(
            f"--phase: there is no phase {phase!r}; {suggestion(phase, opened.manifest.phase_names, 'phases')}"
        )
    warnings, blocks = [], []
    for name in [phase] if phase else phases or [None]:
        megatron_paths, too_short = config.blends(opened, name, seq_length, for_megatron, small)
        warnings += [f"{file} is shorter than one sample, and is left out" for file in too_short]
        if name and not phase:  # one phase's settings stay fit for a shell's $(...)
            blocks.append(config.phase_heading(opened.manifest, name, seq_length))
        for key, title, settings, paths in [
            ("megatron", "Megatron-LM", config.megatron_arguments, megatron_paths),
            (
                "nemo",
                "NeMo AutoModel",
                config.nemo_settings,
                config.blends(opened, name, seq_length, for_nemo, small)[0],
            ),
        ]:
            if trainer in (None, key):
                blocks.append((f"# {title}\n" if trainer is None else "") + settings(opened, paths, seq_length, cache))
    if opened.manifest.loss_tokens:
        warnings.append("neither trainer reads the loss masks in the .loss files, so both learn all turns of a chat")
    if trainer != "nemo":
        warnings += config.megatron_warnings(opened.manifest)
    for warning in dict.fromkeys(warnings):
        click.echo(f"Warning: {printable(warning)}", err=True)
    click.echo(printable_lines("\n".join(blocks)))
