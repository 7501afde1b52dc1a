"""Defines the step `pii`, which masks e-mail and IP addresses."""

from collections.abc import Iterator

import pyarrow as pa

from corpus_assets.steps.protocol import COUNT, TEXT, Operator, with_columns
from corpus_assets.steps.support import email_addresses, ip_addresses
from corpus_assets.steps.support.spans import Span, replace_spans


class Pii(Operator):
    """Replaces e-mail addresses and public IP addresses by ones that are reserved for examples."""

    version = 2

    emails: bool = True
    """Replaces e-mail addresses, but not logins such as `git@github.com:`."""
    ips: bool = True
    """Replaces public IP addresses, but not numbers whose context marks them as versions or sections."""
    email_replacement: str = "email@example.com"
    """The text that replaces an e-mail address."""
    ipv4_replacement: str = "192.0.2.1"
    """The text that replaces an IPv4 address."""
    ipv6_replacement: str = "2001:db8::1"
    """The text that replaces an IPv6 address."""
    annotate: bool = False
    """Adds the counts `pii_emails` and `pii_ips` as columns, and replaces nothing."""

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        texts, counts = batch[TEXT], {}
        if self.emails:
            texts, counts["emails"] = replace_spans(texts, {email_addresses.HINT: self.find_emails})
        if self.ips:
            texts, counts["ips"] = replace_spans(texts, {ip_addresses.HINT: self.find_ips})
        if self.annotate:
            return with_columns(batch, {f"pii_{kind}": values for kind, values in counts.items()})
        return with_columns(batch, {TEXT: texts} | {COUNT + kind: values for kind, values in counts.items()})

    def find_emails(self, text: str) -> Iterator[Span]:
        for start, end in email_addresses.find_emails(text):
            if text[start:end] != self.email_replacement:
                yield start, end, self.email_replacement

    def find_ips(self, text: str) -> Iterator[Span]:
        yield from ((start, end, self.ipv4_replacement) for start, end in ip_addresses.find_ipv4(text))
        yield from ((start, end, self.ipv6_replacement) for start, end in ip_addresses.find_ipv6(text))
