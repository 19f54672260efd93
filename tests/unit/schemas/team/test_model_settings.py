from chordal_schemas.team import model_settings


def test_pydantic_ai_knows_every_setting_that_a_team_file_may_give():
    # These take seconds to import, which every process that collects tests would spend.
    from pydantic_ai.models.anthropic import AnthropicModelSettings
    from pydantic_ai.models.google import GoogleModelSettings
    from pydantic_ai.models.openai import OpenAIResponsesModelSettings

    kinds = AnthropicModelSettings, GoogleModelSettings, OpenAIResponsesModelSettings
    known = {name for kind in kinds for name in kind.__annotations__}
    assert {*model_settings.COMMON, *model_settings.OF_PROVIDERS} - known == set()
