import json

import jsonschema

FORMAT = "JSON"
NAMES = ["a", "b", "ab", "x"]
SCALARS = [None, True, False, -1, 0, 1, 1.0, 2, 3, 4, 4.0, 6, 1000, 0.5, 2.5, -1e9, "", "a", "b", "ab", "xyz"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
text = json.dumps


def schema(rng):
    draft = rng.choice([4, 6, 7, 7])
    definitions = {"shared": part(rng, 1, draft)}
    return {
        "$schema": f"http://json-schema.org/draft-0{draft}/schema#",
        **part(rng, 2, draft),
        "definitions": definitions,
    }


def part(rng, depth, draft):
    def inner():
        if rng.random() < 0.15:
            return {"$ref": rng.choice(["#", "#/definitions/shared", "#/definitions/shared"])}
        return part(rng, depth - 1, draft)

    def several():
        return [inner() for _ in range(rng.randint(1, 3))]

    def small():
        return rng.randrange(4)

    def exclusive():
        return True if draft == 4 else small()

    groups = {
        "number": {"minimum": small, "maximum": lambda: small() + 1.5, "exclusiveMinimum": exclusive}
        | {"exclusiveMaximum": exclusive, "multipleOf": lambda: rng.choice([1, 2, 4, 0.5])},
        "string": {"minLength": small, "maxLength": small, "pattern": lambda: rng.choice(["^a", "b$"])},
        "null": {"enum": lambda: rng.sample([*SCALARS, [1], {"a": 1}], 3), "const": lambda: rng.choice(SCALARS)},
    }
    if depth:
        groups["array"] = {"items": rng.choice([inner, several]), "contains": inner, "uniqueItems": lambda: True}
        groups["array"] |= {"additionalItems": rng.choice([inner, bool]), "minItems": small, "maxItems": small}
        groups["object"] = {
            "properties": lambda: {name: inner() for name in rng.sample(NAMES, 2)},
            "required": lambda: rng.sample(NAMES, rng.randint(1, 2)),
            "additionalProperties": rng.choice([inner, bool, bool]),
            "patternProperties": lambda: {rng.choice(["^a", "b$"]): inner()},
            "dependencies": lambda: {rng.choice(NAMES): rng.choice([[rng.choice(NAMES)], inner()])},
            "propertyNames": lambda: {"maxLength": small()},
            "minProperties": small,
            "maxProperties": small,
        }
        groups["boolean"] = dict.fromkeys(["allOf", "anyOf", "oneOf"], several)
        groups["boolean"] |= dict.fromkeys(["not", "if", "then", "else"], inner)
    name = rng.choice(list(groups))
    chosen = {key: make() for key, make in groups[name].items() if rng.random() < 0.35}
    types = rng.choice([name, name, "integer" if name == "number" else name, rng.sample(TYPES, 3)])
    return chosen | ({"type": types} if name not in ("null", "boolean") and rng.random() < 0.8 else {})


def compiled(tree, _folder):
    validator = jsonschema.validators.validator_for(tree, default=jsonschema.Draft7Validator)
    try:
        validator.check_schema(tree)
    except jsonschema.SchemaError:
        return None
    return validator(tree)


def may_refuse(message):
    """The library finds out about references only when it follows them."""
    return any(words in message for words in ("form a loop", "points at no schema", "at #/"))


def value(rng, depth):
    match rng.randrange(4) if depth else 0:
        case 2:
            return [value(rng, depth - 1) for _ in range(rng.randrange(4))]
        case 3:
            return {name: value(rng, depth - 1) for name in rng.sample([*NAMES, "ac", "cb", "z"], rng.randrange(4))}
    return rng.choice(SCALARS)


def exchange(rng, reader, writer):
    written = [it for it in [*SCALARS, *(value(rng, 2) for _ in range(150))] if writer.is_valid(it)]
    assert [it for it in written if not reader.is_valid(it)] == []
    return len(written)
