from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field
from grpc_tools import protoc

FORMAT = "PROTOBUF"
SCALARS = "int32 int64 uint32 uint64 sint32 sint64 fixed32 sfixed32 fixed64 sfixed64 bool float double string bytes"
# Every type that Protobuf lets stand for another holds a 1.
SAMPLES = {Field.TYPE_STRING: "é", Field.TYPE_BYTES: b"\xff", Field.TYPE_BOOL: True}


def schema(rng):
    syntax = rng.choice(["proto2", "proto3"])
    labels = ["optional", "optional", "repeated", "oneof", "map", "required" if syntax == "proto2" else ""]

    def fields(types):
        def field(number):
            kind = rng.choice(rng.choice([SCALARS.split(), types]))
            return {"label": rng.choice(labels), "type": kind, "name": f"f{number}", "number": number}

        return [field(number) for number in rng.sample(range(1, 7), rng.randint(1, 4))]

    values = rng.sample(range(1, 4), 2)
    return {"syntax": syntax, "root": fields(["Part", "Kind"]), "part": fields(["Kind", "Root"]), "values": values}


def text(tree):
    def message(fields):
        def line(it):
            kind = {"oneof": it["type"], "map": f"map<string, {it['type']}>"}.get(it["label"])
            return f"{kind or it['label'] + ' ' + it['type']} {it['name']} = {it['number']};"

        choices = " ".join(line(it) for it in fields if it["label"] == "oneof")
        return " ".join(line(it) for it in fields if it["label"] != "oneof") + (choices and f"oneof o {{ {choices} }}")

    values = " ".join(f"V{it} = {it};" for it in [0, *tree["values"]])
    part = f"message Part {{ {message(tree['part'])} }} enum Kind {{ {values} }}"
    return f'syntax = "{tree["syntax"]}"; message Root {{ {part} {message(tree["root"])} }}'


def compiled(tree, folder):
    try:
        (folder / "s.proto").write_text(text(tree))
    except (KeyError, TypeError):
        return None
    if protoc.main(["protoc", f"-I{folder}", f"-o{folder}/s.pb", "s.proto"]):
        return None
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorSet.FromString((folder / "s.pb").read_bytes()).file[0])
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Root"))


def may_refuse(_message):
    return False


def fill(rng, message, depth):
    message.SetInParent()
    for field in message.DESCRIPTOR.fields:
        if depth > 6 or not (field.is_required or (depth < 3 and rng.random() < 0.7)):
            continue
        holder, entry = getattr(message, field.name), field.message_type
        is_map = entry is not None and entry.GetOptions().map_entry
        kind = entry.fields_by_name["value"] if is_map else field
        for key in "ab"[: 1 + field.is_repeated]:
            if kind.message_type:
                fill(rng, holder[key] if is_map else holder.add() if field.is_repeated else holder, depth + 1)
                continue
            value = rng.choice(kind.enum_type.values).number if kind.enum_type else SAMPLES.get(kind.type, 1)
            if is_map:
                holder[key] = value
            elif field.is_repeated:
                holder.append(value)
            else:
                setattr(message, field.name, value)


def assert_arrived(read, written):
    """Each value that the reader has a number for. A closed enum may leave out those that it does not know."""
    for field, value in written.ListFields():
        own = read.DESCRIPTOR.fields_by_number.get(field.number)
        if own is None or own.enum_type or field.enum_type:
            continue
        got = getattr(read, own.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            assert len(got) == len(value) or own.message_type.fields_by_number[2].enum_type
            continue
        assert own.is_repeated or not own.has_presence or read.HasField(own.name), own.name
        got, value = (list(it) if of.is_repeated else [it] for it, of in ((got, own), (value, field)))
        for one, other in zip(got, value, strict=True):
            if own.message_type:
                assert_arrived(one, other)
            elif not field.message_type:
                assert one == (other.encode() if own.type == Field.TYPE_BYTES and other == "é" else other), own.name


def exchange(rng, reader, writer):
    count = 0
    for _ in range(12):
        fill(rng, written := writer(), 0)
        if written.IsInitialized():
            read = reader.FromString(written.SerializeToString())
            assert read.IsInitialized()
            assert_arrived(read, written)
            count += 1
    return count
