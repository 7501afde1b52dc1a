"""Says which stratum cannot fill its share, and how large the phase could be."""

from dataclasses import dataclass
from fractions import Fraction

from corpus_assets.errors import CorpusError
from corpus_assets.recipe.mix import Mix
from corpus_assets.release.manifest import PhaseEntry


@dataclass(frozen=True)
class Lack:
    """Describes the stratum that limits a phase most. All amounts are in `unit`."""

    mix: Mix
    stratum: str
    share: Fraction
    available: int
    is_shared: bool  # whether narrower phases have taken some of it
    wanted: int
    largest: int  # the phase's largest `tokens`, or 0
    unit: str

    def message(self, scale: float = 1) -> str:
        """Word it. A plan that was made for a sample gives the `scale` of the whole corpus."""

        def amount(tokens: int) -> str:
            return f"{tokens:,}" if scale == 1 else f"about {round(tokens * scale):,}"

        after = ", after the narrower phases" if self.is_shared else ""
        wanted = f"its share of {100 * float(self.share):.3g}% is" if self.share < 1 else "train needs"
        return (
            f"{self.mix.key}: {self.stratum if self.share < 1 else 'what it admits'} can give {amount(self.available)} "
            f"{self.unit} with max_repeat {self.mix.max_repeat}{after}"
            + (f", and {wanted} {amount(self.wanted)}; " if self.wanted else "; ")
            + (f"lower tokens to {amount(self.largest)}" if self.largest else "admit other documents")
            + ", or raise max_repeat"
        )


class Shortfall(CorpusError):
    """A phase cannot be filled. `phases` has what each one asks for, where the caller knows that."""

    def __init__(self, lack: Lack, phases: list[PhaseEntry] | None = None) -> None:
        super().__init__(lack.message())
        self.lack, self.phases = lack, phases or []

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return CorpusError, (str(self),)
