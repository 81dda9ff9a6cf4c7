"""The errors that a user can cause. A message names the cause and never quotes the text being checked."""


class PinoseError(Exception):
    """The base of every error that PiNose raises on purpose."""

    code = "internal_error"
    """The name that this kind of error has in a JSON reply."""


class InputError(PinoseError):
    """A request, file or setting cannot be used as given."""

    code = "invalid_request"


class TooLongError(InputError):
    """A text has more tokens than may be read. It is refused rather than cut."""

    code = "too_long"


class ModelError(PinoseError):
    """A language model cannot be loaded, or cannot run as asked."""


class VllmError(ModelError):
    """The vLLM server that has the model gave no usable reply."""

    code = "vllm_failed"


class VllmRefusal(VllmError):
    """It turned down one request, and may be well."""


class VllmUnavailable(VllmError):
    code = "vllm_unavailable"


class VllmTimeout(VllmError):
    code = "vllm_timeout"


class ProbeError(PinoseError):
    """A probe is missing, corrupt, or made for another model."""


def first_line(error: BaseException) -> str:
    """A library's error, shortened to fit in a one-line message."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__
