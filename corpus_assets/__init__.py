"""Raw text to a verified pretraining corpus. The public modules are `loader` and `definitions`."""

__version__ = "0.1.0"
