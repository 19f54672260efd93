from chordal_schemas import json_schemas


def test_value_rules_are_dropped_at_any_depth_and_fields_of_their_names_are_kept():
    def schema(**rules):
        text, choice = {"type": "string", **rules}, {"enum": [{"format": "A4"}]}
        fields = {"format": text, "pattern": choice, "properties": {"$ref": "#/$defs/maximum"}}
        listed = {"type": "array", "minItems": 2, "items": {"anyOf": [text, True]}}
        return {"properties": fields, "required": ["format"], "$defs": {"maximum": listed}}

    strict = schema(format="date", pattern="^a", maxLength=3, minimum=0)
    assert json_schemas.without_value_rules(strict) == schema()
