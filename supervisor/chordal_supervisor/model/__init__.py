"""The supervisor's model: its loop, prompts, replies and review."""

from dataclasses import replace

from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_schemas.errors import InputError
from chordal_supervisor.decisions import Decision, Fail
from chordal_supervisor.supervisor import Supervisor


async def decide(supervisor: Supervisor) -> Decision:
    # Imported here, so that a team which needs no model never pays for the model stack.
    from chordal_supervisor.model import loop

    try:
        return await loop.decide(replace(supervisor, history=supervisor.history.for_model()))
    except ModelFailure as failure:
        return Fail(f"The supervisor's model failed: {failure}", fatal=failure.fatal)
    except InputError as error:
        return Fail(str(error), fatal=True)
