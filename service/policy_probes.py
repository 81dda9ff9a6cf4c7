"""Loads the model, and the probe of each policy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pinose.core.errors import InputError, ProbeError
from pinose.models.engine.engine import Engine
from pinose.models.engine.loading import check_probe_file, load_engine, load_other_probe
from pinose.models.probe.probe import CLAIM_HEADS, Probe
from pinose.service.policy import Policy
from pinose.service.policy_file import mistake
from pinose.service.settings import Settings


def load_for_policies(settings: Settings, load: Callable[[], Engine] | None) -> tuple[Engine, dict[str, Probe]]:
    """The engine, from `load` if that is given, and each policy's probe by the policy's name."""
    policies = settings.policies_by_name.values()
    owners = {policy.probe: policy for policy in policies if policy.probe}
    for name, owner in owners.items():  # Before the model, which may take minutes.
        with _as_mistake_of(owner, settings):
            check_probe_file(name)
    if load:
        engine = load()
    else:
        generate = not settings.no_generate
        engine = load_engine(
            settings.probe,
            settings.model,
            settings.device,
            settings.precision,
            generate,
            [*owners],
            settings.vllm_server,
        )
    probes: dict[str | None, Probe] = {None: engine.probe}
    for name, owner in owners.items():
        with _as_mistake_of(owner, settings):
            probes[name] = load_other_probe(engine, name)
    for policy in policies:
        _check_grounding(policy, probes[policy.probe], settings)
    return engine, {policy.name: probes[policy.probe] for policy in policies}


def highest_threshold(probe: Probe) -> float:
    """A request's threshold takes the place of every head's, so only one from here up flags all that they do."""
    return max(head.bands.threshold for name, head in probe.heads.items() if name in CLAIM_HEADS)


@contextmanager
def _as_mistake_of(policy: Policy, settings: Settings) -> Iterator[None]:
    try:
        yield
    except ProbeError as error:
        raise mistake(settings.policies, policy.name, "probe", str(error)) from None


def _check_grounding(policy: Policy, probe: Probe, settings: Settings) -> None:
    """Or the server would start, and then score none of this policy's answers."""
    if policy.grounding == "strict" and not probe.reads_documents:
        cause = f"strict needs a probe that reads documents, and {probe.name} does not"
        if settings.policies:
            raise mistake(settings.policies, policy.name, "grounding", cause)
        raise InputError(f"--grounding {cause}.")
