import io
import json

import fastavro

FORMAT = "AVRO"
SAMPLES = {
    "null": [None],
    "boolean": [True, False],
    "int": [0, -(2**31)],
    "long": [1, 2**62],
    "float": [0.5],
    "double": [1e300],
    "string": ["", "é"],
    # Avro lets bytes be read as a string, whatever they are.
    "bytes": [b"", b"text"],
}
text = json.dumps


def schema(rng):
    return record(rng, "Root", 2)


def record(rng, name, depth):
    fields = []
    for field_name in rng.sample("abcd", rng.randint(1, 3)):
        field = {"name": field_name, "type": kind(rng, depth)}
        if rng.random() < 0.4:
            field |= {"type": ["null", *(it for it in branches(field["type"]) if it != "null")], "default": None}
        fields.append(field | ({"aliases": [rng.choice("abcd")]} if rng.random() < 0.2 else {}))
    return {"type": "record", "name": name, "fields": fields}


def branches(of):
    return of if isinstance(of, list) else [of]


def kind(rng, depth):
    name, aliases = f"N{rng.randrange(6)}", [f"N{rng.randrange(6)}"][: rng.randrange(2)]
    symbols = rng.sample("ABCD", rng.randint(1, 3))
    match rng.randrange(12 if depth else 7):
        case 5:
            default = {"default": symbols[0]} if rng.random() < 0.4 else {}
            return {"type": "enum", "name": name, "symbols": symbols, "aliases": aliases, **default}
        case 6:
            return {"type": "fixed", "name": name, "size": rng.randint(1, 2)}
        case 7:
            return {"type": "array", "items": kind(rng, depth - 1)}
        case 8:
            return {"type": "map", "values": kind(rng, depth - 1)}
        case 9:
            return record(rng, name, depth - 1) | {"aliases": aliases}
        case 10:
            return [*rng.sample(list(SAMPLES), 2), *branches(kind(rng, 0))]
        case 11:
            return ["null", "Root"]
    return rng.choice(list(SAMPLES))


def compiled(tree, _folder):
    names = {}
    try:
        return fastavro.parse_schema(tree, names), names
    except Exception:
        return None


def may_refuse(message):
    """fastavro checks less than Avro asks."""
    return "is not valid at line 1" in message


def value(rng, of, names, depth):
    if depth > 30:
        raise RecursionError
    if isinstance(of, list):
        branch = "null" if depth > 4 and "null" in of else rng.choice(of)
        name = branch if isinstance(branch, str) else branch.get("name", branch["type"])
        return name, value(rng, branch, names, depth + 1)
    if isinstance(of, str):
        return rng.choice(SAMPLES[of]) if of in SAMPLES else value(rng, names[of], names, depth)
    count = rng.randint(0, 2) * (depth < 5)
    match of["type"]:
        case "record":
            return {it["name"]: value(rng, it["type"], names, depth + 1) for it in of["fields"]}
        case "enum":
            return rng.choice(of["symbols"])
        case "fixed":
            return b"x" * of["size"]
        case "array":
            return [value(rng, of["items"], names, depth + 1) for _ in range(count)]
        case "map":
            return {str(it): value(rng, of["values"], names, depth + 1) for it in range(count)}
    return value(rng, of["type"], names, depth)


def exchange(rng, reader, writer):
    for count in range(20):
        try:
            datum = value(rng, *writer, 0)
        except (RecursionError, IndexError):
            # The schema has a part with no values.
            return count
        data = io.BytesIO()
        fastavro.schemaless_writer(data, writer[0], datum)
        fastavro.schemaless_reader(io.BytesIO(data.getvalue()), writer[0], reader[0])
    return 20
