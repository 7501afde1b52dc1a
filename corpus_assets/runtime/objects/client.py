"""Makes the requests to one S3 bucket, through obstore: with retries, counted, and with errors that name the remedy."""

import logging
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple, TypeVar

from corpus_assets.errors import CorpusError, ResumableError, TransientError
from corpus_assets.runtime.terminal_text import byte_size

Result = TypeVar("Result")
PART_BYTES = 32_000_000  # of a multipart upload, and of one ranged download
LARGEST_COPY = 5 * 2**30  # that S3 makes in one request
_PAGE = 1000  # keys that one request lists or deletes
_ATTEMPTS = 4  # obstore does not repeat a request that is unsafe to repeat, such as the start of a multipart upload
_PATIENCE_SECONDS, _PAUSE_SECONDS = 240, 3
# No signal interrupts obstore, so it retries only briefly, and a longer outage is waited out here.
_BRIEF_RETRIES = {"max_retries": 5, "retry_timeout": timedelta(seconds=10)}
_REFUSALS = ("NoSuchBucket", "InvalidAccessKeyId", "SignatureDoesNotMatch", "AccessDenied", "PermanentRedirect")

# The requests and bytes of this process and of its tasks. A retry does not count.
traffic: Counter[str] = Counter()


def describe_traffic() -> str:
    kinds = ", ".join(f"{traffic[kind]:,} {kind}" for kind in ("reads", "writes", "listings", "deletions"))
    moved = f"{byte_size(traffic['bytes read'])} down and {byte_size(traffic['bytes written'])} up"
    return f"Requests to the store for work and output: {kinds}; {moved}"


class Version(NamedTuple):
    """Describes an object as the store has it."""

    tag: str  # its ETag
    size: int
    modified_ns: int


class Conflict(Exception):
    """A conditional write found that another writer had come first."""


class Client:
    """Reads and writes the objects of a bucket by their keys. A missing object raises FileNotFoundError."""

    def __init__(self, bucket: str) -> None:
        self._bucket, self._is_waiting = bucket, False
        self.has_answered = False  # until it has, a fault is taken for a wrong address, and not waited out

    def _request(self, key: str, send: Callable[[Any], Result], is_write: bool = False) -> Result:
        url = f"s3://{self._bucket}/{key}"
        store = _store(self._bucket, tuple(sorted(_environment().items())))
        from obstore import exceptions

        deadline = time.monotonic() + _PATIENCE_SECONDS
        attempts = 0
        while True:
            try:
                result = send(store)
                self.has_answered, self._is_waiting = True, False
                return result
            except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
                raise Conflict from None
            except (exceptions.BaseError, OSError) as error:
                refusal = next((name for name in _REFUSALS if name in str(error)), None)
                if refusal or isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError):
                    raise ResumableError(
                        f"{url}: the store refuses the request ({refusal or 'access is denied'}); check the bucket's "
                        "name, AWS_REGION, AWS_ENDPOINT_URL and the credentials"
                    ) from None
                if isinstance(error, FileNotFoundError) and not is_write:
                    raise FileNotFoundError(2, "No such file or directory", url) from None
                is_outage = " retries, " in str(error)  # obstore has repeated it, and so takes it for a passing fault
                attempts += not is_outage
                if attempts == _ATTEMPTS or not self.has_answered or time.monotonic() > deadline:
                    cause = str(error).partition("\n")[0][-300:]
                    raise TransientError(
                        f"{url}: the store does not answer ({cause}); check AWS_ENDPOINT_URL and the network, and try "
                        "again"
                    ) from None
            if is_outage:
                self._wait()

    def _wait(self) -> None:
        if not self._is_waiting:
            self._is_waiting = True
            logging.getLogger(__name__).warning(
                "s3://%s does not answer; trying again for up to %d s", self._bucket, _PATIENCE_SECONDS
            )
        time.sleep(_PAUSE_SECONDS)

    def head(self, key: str) -> Version:
        traffic["reads"] += 1
        return _version(self._request(key, lambda store: store.head(key)))

    def listing(self, folder: str) -> tuple[dict[str, Version], set[str]]:
        """Return the objects directly in a folder by name, and the names of its subfolders."""
        found = self._request(folder, lambda store: store.list_with_delimiter(folder or None))
        traffic["listings"] += 1 + (len(found["objects"]) + len(found["common_prefixes"])) // _PAGE
        # Consoles and mounts mark a folder with an empty object of the folder's own name.
        files = {item["path"].rpartition("/")[2]: _version(item) for item in found["objects"] if item["path"] != folder}
        return files, {prefix.rpartition("/")[2] for prefix in found["common_prefixes"]}

    def get(self, key: str, tag: str, start: int, stop: int) -> memoryview:
        """Read a range of one version of an object. Raise TransientError if that version is gone."""
        if start >= stop:
            return memoryview(b"")
        traffic.update({"reads": 1, "bytes read": stop - start})
        options = {"range": (start, stop), "if_match": tag}
        try:
            return memoryview(self._request(key, lambda store: store.get(key, options=options).bytes()))
        except (Conflict, FileNotFoundError):
            raise TransientError(
                f"s3://{self._bucket}/{key} was replaced or deleted while it was read; try again"
            ) from None

    def get_whole(self, key: str) -> tuple[str, bytes]:
        """Return the ETag and the content of a small object, as it is now."""

        def send(store: Any) -> tuple[str, bytes]:
            answer = store.get(key)
            return _quoted(answer.meta["e_tag"]), bytes(answer.bytes())

        traffic["reads"] += 1
        return self._request(key, send)

    def put(self, key: str, size: int, chunks: Callable[[], Iterator[bytes]], mode: Any = "overwrite") -> Version:
        """Write an object atomically. With `mode` as "create" or `{"e_tag": ...}`, raise Conflict unless that holds."""
        parts = -(-size // PART_BYTES)
        traffic.update({"writes": parts + 2 if parts > 1 else 1, "bytes written": size})

        def send(store: Any) -> Any:
            if parts > 1:
                return store.put(key, chunks(), use_multipart=True, chunk_size=PART_BYTES, max_concurrency=2)
            return store.put(key, b"".join(chunks()), mode=mode, use_multipart=False)

        return Version(_quoted(self._request(key, send, is_write=True)["e_tag"]), size, time.time_ns())

    def copy(self, source: str, key: str) -> Version:
        """Have the store copy an object, so that its content is neither downloaded nor uploaded."""
        traffic["writes"] += 1
        self._request(key, lambda store: store.copy(source, key), is_write=True)
        return self.head(key)

    def delete(self, keys: list[str]) -> None:
        if keys:
            traffic["deletions"] += -(-len(keys) // _PAGE)
            self._request(keys[0], lambda store: store.delete(keys), is_write=True)


def _version(described: dict[str, Any]) -> Version:
    return Version(_quoted(described["e_tag"]), described["size"], int(described["last_modified"].timestamp() * 1e9))


def _quoted(tag: str) -> str:
    """Spell an ETag in one way, since some stores quote it in one answer and not in another."""
    return '"' + tag.strip('"') + '"'


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith("AWS_")}


@cache
def _store(bucket: str, environment: object) -> Any:
    """Create obstore's client. A change of `environment` gives a new one."""
    try:
        from obstore.store import S3Store
    except ImportError:
        raise CorpusError(
            f's3://{bucket}: this needs obstore; run `pip install ".[s3]"` in the corpus-assets folder'
        ) from None
    options = {"allow_http": True, "timeout": timedelta(minutes=2)}
    profile = {} if os.environ.get("AWS_ACCESS_KEY_ID") else _from_botocore(bucket)
    return S3Store(bucket, client_options=options, retry_config=_BRIEF_RETRIES, **profile)  # type: ignore[arg-type]


def _from_botocore(bucket: str) -> dict[str, Any]:
    """Take the credentials and the region from where the inputs' client does, since obstore reads no profiles."""
    from botocore.exceptions import BotoCoreError
    from botocore.session import get_session

    try:
        session = get_session()
        credentials, region = session.get_credentials(), session.get_config_variable("region")
    except BotoCoreError as error:
        raise CorpusError(f"s3://{bucket}: {error}; correct AWS_PROFILE or ~/.aws") from None
    if credentials is None:
        raise CorpusError(
            f"s3://{bucket}: there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        )

    def provide() -> dict[str, Any]:
        key, secret, token = credentials.get_frozen_credentials()[:3]
        renewal = datetime.now(UTC) + timedelta(minutes=10)  # botocore renews its own when they are about to expire
        return {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": renewal}

    return {"credential_provider": provide} | ({"region": region} if region and "AWS_REGION" not in os.environ else {})
